row: code in use
keys: [[layer, code]]
columns:
  layer: {type: int, min: 1, max: 3, about: "1 for `a`, 2 for `b` and 3 for `g`, also with `geo_first`"}
  code: {type: int, min: 0, about: The token's number}
  pois: {type: bigint, min: 1, about: Live POIs that have it}
  spread_km: {type: double, min: 0, about: Their mean distance from their geo-centroid}

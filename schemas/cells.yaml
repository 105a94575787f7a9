row: pair of `a` and `b` tokens
keys: [[code_1, code_2]]
columns:
  code_1: {type: int, min: 0, about: The `a` token}
  code_2: {type: int, min: 0, about: The `b` token}
  latitude: {type: double, min: -90, max: 90, about: Of the geo-centroid of the POIs that founded it}
  longitude: {type: double, min: -180, max: 180, about: Likewise}
  radius_km: {type: double, min: 0.001, about: "To the farthest of them, and at least a metre"}

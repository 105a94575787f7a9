row: prefix depth, 1 to 3
keys: [[depth]]
columns:
  depth: {type: int, min: 1, max: 3, about: "How many of `a`, `b` and `g` make the prefix. They count in that order, also with `geo_first`"}
  pois: {type: bigint, min: 1, about: Live POIs}
  prefixes: {type: bigint, min: 1, about: Distinct prefixes in use}
  cur: {type: double, min: 0, max: 1, about: Prefixes in use / possible prefixes}
  icr: {type: double, min: 0, max: 1, about: POIs that share their prefix with no other / POIs}
  distinct_rate: {type: double, min: 0, max: 1, about: Prefixes in use / POIs}
  avg_km: {type: double, min: 0, about: Mean distance of a POI from the geo-centroid of its prefix}
  p90_km: {type: double, min: 0, about: "90th percentile of that distance, interpolated linearly"}
  p95_km: {type: double, min: 0, about: 95th percentile}
  shared_avg_km: {type: double, nullable: true, min: 0, about: The mean without POIs that are alone}
  largest_group: {type: bigint, min: 1, about: Most POIs under one prefix}
  gini: {type: double, min: 0, max: 1, about: Of the sizes of the prefixes in use}
  category_purity:
    {type: double, nullable: true, min: 0, max: 1, about: "Of POIs with a category, the share in their prefix's most frequent one"}
  entropy_bits: {type: double, min: 0, about: Of this layer's codes alone}
  dead_codes: {type: int, min: 0, about: This layer's codes that no POI has}
  token_spread_km: {type: double, min: 0, about: "Mean distance of a POI from the geo-centroid of all that have its code in this layer"}

row: centroid
keys: [[layer, code]]
columns:
  layer: {type: int, min: 1, max: 3, about: The token's position}
  code: {type: int, min: 0, about: A layer has fewer codes than its size if it saw fewer distinct vectors}
  centroid:
    type: array<float>
    about: Of unit length. For `geo_rope`, layer 3 holds the 4 × dim matrix of `g ⊗ r`, row by row

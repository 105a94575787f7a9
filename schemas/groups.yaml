row: group of nearby POIs in a cell. Empty unless the third layer is `anchored`
keys: [[code_1, code_2, code_3]]
columns:
  code_1: {type: int, min: 0, about: The `a` token}
  code_2: {type: int, min: 0, about: The `b` token}
  code_3: {type: int, min: 0, about: The `g` token of POIs in the cell to which this group is nearest}
  latitude: {type: double, min: -90, max: 90, about: Of the group's centre}
  longitude: {type: double, min: -180, max: 180, about: Likewise}

row: live POI
keys: [[poi_id], [item_id], [sid]]
columns:
  poi_id: {type: string, references: pois, about: As written in the input}
  item_id: {type: bigint, min: 0, about: The key of the FAISS indexes}
  code_1: {type: int, min: 0, about: "The `a` token: broad meaning"}
  code_2: {type: int, min: 0, about: "The `b` token: finer meaning"}
  code_3: {type: int, min: 0, about: "The `g` token: place"}
  suffix: {type: int, min: 0, about: "The `d` token: tells apart POIs that share three codes"}
  sid:
    type: string
    pattern: ^(<a_\d+><b_\d+><g_\d+>|<g_\d+><a_\d+><b_\d+>)<d_\d+>$
    about: The four tokens, such as `<a_2><b_11><g_8><d_0>`. With `geo_first`, `g` comes first
  latitude: {type: double, min: -90, max: 90, about: Degrees north}
  longitude: {type: double, min: -180, max: 180, about: Degrees east}

row: distinct POI text (or per POI, with precomputed vectors)
keys: [[embedding_id]]
columns:
  embedding_id: {type: string, about: A hash of the text (or of the POI's id)}
  text: {type: string, about: What the encoder read}
  vector: {type: array<float>, about: Of unit length}

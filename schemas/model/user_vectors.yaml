row: user and interest
keys: [[user_id, rank]]
columns:
  user_id: {type: string, about: Every user of the release}
  rank: {type: int, min: 1, about: 1 is the likeliest interest}
  weight: {type: double, min: 0, max: 1, about: The intent's probability; 1 for a model without intents}
  vector: {type: array<float>, about: A query for `index.faiss`}

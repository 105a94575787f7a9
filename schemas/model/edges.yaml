row: edge of G²PRO's shared graph
keys: [[source, kind, rank]]
columns:
  source: {type: bigint, min: 0, about: An `item_id`}
  target: {type: bigint, min: 0, about: Another}
  kind: {type: string, values: [near, category, transition], about: Why they are joined}
  rank: {type: int, min: 1, about: "1 is the nearest, or the commonest"}

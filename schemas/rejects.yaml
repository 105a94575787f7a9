row: refused input row
columns:
  source: {type: string, values: [checkins, pois], about: The input it belongs to}
  file: {type: string, about: The file's path}
  row: {type: bigint, nullable: true, min: 1, about: Where it is in the file}
  reason: {type: string, about: Why it was refused}
  text: {type: string, nullable: true, about: The start of the row; null if it names an excluded user}

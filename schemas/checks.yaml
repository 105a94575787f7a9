row: audit result
keys: [[name]]
columns:
  name: {type: string, about: "The check, as `[checks.NAME]` calls it"}
  value: {type: double, about: What was measured}
  min: {type: double, nullable: true, about: The lowest value that passes}
  max: {type: double, nullable: true, about: The highest value that passes}
  severity: {type: string, values: [block, warn, info], about: What a failure does}
  passed: {type: boolean, about: Whether the value is inside the band}
  about: {type: string, about: What the value means}
  advice: {type: string, about: What to do if it fails}
  detail: {type: string, nullable: true, about: "Particulars, where there are any"}

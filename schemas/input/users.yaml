row: user
keys: [[user_id]]
columns:
  user_id: {type: string, about: As in the check-ins}
  age: {type: string, nullable: true, about: "An age or a band, as text"}
  gender: {type: string, nullable: true, about: Any text}
  city: {type: string, nullable: true, about: Where the user lives}
  segment: {type: string, nullable: true, about: Any other grouping}

row: kept check-in
columns:
  user_id: {type: string, about: As written in the input}
  poi_id: {type: string, references: sids, about: As written in the input}
  time: {type: timestamp, about: In UTC}
  utc_offset_minutes: {type: int, min: -1080, max: 1080, about: Local time less UTC}
  trajectory_id: {type: string, references: trajectories, about: The trajectory it belongs to}
  split: {type: string, values: [train, validation, test], about: By time over all users}

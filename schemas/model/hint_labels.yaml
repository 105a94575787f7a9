row: hint that G²PRO tried on a train check-in
keys: [[example, item_id]]
columns:
  example: {type: bigint, min: 0, about: The check-in's number}
  user_id: {type: string, about: Its user}
  time: {type: timestamp, about: Its time}
  item_id: {type: bigint, min: 0, about: The POI that the hint is about}
  score: {type: double, about: The sum of its top tokens' attributions}
  is_useful: {type: boolean, about: It stood out and passed the top-5 check}
  origin: {type: string, values: [model-labelled], about: No person has checked it}

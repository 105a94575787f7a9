row: thing that a user did with a piece of content
columns:
  user_id: {type: string, about: As in the check-ins}
  content_id: {type: string, about: "The review, video or post"}
  category: {type: string, nullable: true, about: What the content is about}
  action: {type: string, nullable: true, about: "Such as view, like or save"}
  time: {type: timestamp, about: When}

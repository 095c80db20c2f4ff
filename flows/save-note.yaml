task: Save the current time as a note, and log it
steps:
  - id: now
    uri: time://host/clock/query/now
  - id: save
    uri: note://host/store/command/put
    payload: {key: started, value_from: now.result.utc}
  - id: log
    uri: log://host/run/command/write
    payload: {event: saved, detail_from: save.result.stored}

# Broken on purpose, in three places. `urirepair run` points at them, and `urirepair repair --flow` mends them.
task: Save the current time as a note, and log it
steps:
  - id: now
    uri: time://host/clok/query/now
  - id: save
    uri: note://host/store/command/put
    payload: {kye: started, value_from: now.result.utc}
  - id: log
    uri: log://host/run/command/write
    payload: {event: saved, detail_from: svae.result.stored}

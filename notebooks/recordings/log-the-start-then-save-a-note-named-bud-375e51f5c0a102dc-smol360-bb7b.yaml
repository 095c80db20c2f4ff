format: 1
model: smol360
request:
  goal: Log the start, then save a note named budget with the value 1200
  loop: repair
  round: 1
  previous: |
    task: Log the start, then save a note named budget with the value 1200
    steps:
      - id: begin
        uri: log://host/run/command/write
        payload: {event: start}
      - id: save
        uri: note://host/store/command/put
        payload: {key: "", value: 1200}
  problems:
  - [step_failed, save]
  variables: {}
  observed: null
answer:
  proposal: |
    task:
      title: Log the start, then save a note named budget with the value 1200
    steps:
    - id: begin
      uri: log://host/run/command/write
      payload: {event: start}
    - id: save
      uri: note://host/store/command/put
      payload: {key: budget, value: 1200}
calls:
- model: smol360
  prompt: |-
    [system]
    Extract the fields from the request. Copy the values exactly. Answer in JSON.

    [user]
    Request: Water the tall ferns in Lisbon for Maria
    Fields:
    plant: What to water.
    city: Where it grows.

    [assistant]
    {"plant": "ferns", "city": "Lisbon"}

    [user]
    Request: save a note named budget with the value 1200
    Error: The field 'key' is empty.
    Fields:
    key: The name of the note.
  reply: '{"key": "budget"}'
  input_tokens: 125
  output_tokens: 7

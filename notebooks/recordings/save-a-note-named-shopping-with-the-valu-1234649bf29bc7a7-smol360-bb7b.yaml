format: 1
model: smol360
request:
  goal: save a note named shopping with the value oat milk
  loop: repair
  round: 1
  previous: null
  problems: []
  variables: {}
  observed: null
answer:
  proposal: |
    task:
      title: save a note named shopping with the value oat milk
    steps:
    - id: save_note
      uri: note://host/store/command/put
      payload: {key: shopping, value: oat milk}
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
    Request: save a note named shopping with the value oat milk
    Fields:
    key: The name of the note.
    value: What to store.
  reply: '{"key": "shopping", "value": "oat milk"}'
  input_tokens: 117
  output_tokens: 15

format: 1
model: smol360
request:
  goal: 'When a webhook arrives, send the Slack message "New lead" to #sales'
  loop: patch
  round: 1
  previous: null
  problems: []
  variables: {}
  observed: null
answer:
  proposal: |
    task:
      title: 'When a webhook arrives, send the Slack message "New lead" to #sales'
    steps:
    - id: trigger_webhook
      uri: trigger://host/webhook/query/input
      payload: {}
    - id: slack
      uri: slack://host/message/command/send
      payload: {channel: '#sales', text: New lead}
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
    Request: send the Slack message "New lead" to #sales
    Fields:
    channel: The channel's name, such as #general.
    text: The message.
  reply: '{"channel": "general", "text": "New lead"}'
  input_tokens: 127
  output_tokens: 14

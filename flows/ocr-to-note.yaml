# urirepair run flows/ocr-to-note.yaml --execute, from the project's folder
task: Read an invoice and keep its text as a note
allow:
  - llm://host/vision/command/ocr
  - note://host/store/command/put
steps:
  - id: read
    uri: llm://host/vision/command/ocr
    payload:
      image: flows/invoice.png  # with no model field, it is read on this machine
  - id: save
    uri: note://host/store/command/put
    payload:
      key: invoice
      value_from: read.result.response

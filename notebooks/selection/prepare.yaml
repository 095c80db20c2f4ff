# Lesson 10's inner flow: the breast cancer table, split into a part to learn from and a part to test on.
inputs: {seed: 0, test_share: 0.25}
steps:
  - id: load
    uri: ml://host/data/query/load
  - id: split
    uri: ml://host/data/query/split
    payload: {table_from: load.result, seed_from: vars.seed, test_share_from: vars.test_share}

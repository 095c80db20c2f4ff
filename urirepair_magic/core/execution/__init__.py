"""Running a checked flow, so that no finished command is repeated and no stale result is reused.

`runner` takes the steps in order. For each, `conditions` may leave it out, `inputs` resolves its references, and it
becomes a `task` of calls. A query's call is then held against `reuse` and the `cache`, and a command's against the
`ledger` and `approval`. What is left goes out through `dispatch`, which writes the journal, and `sending` and
`calling`, which may run on any thread. `failures` reads the answer, and `schedule` ends the step.

Beside that way, `foresight` finds wrong columns in a dry run, `dependencies` says what a person's function reads, and
`wording` which words of a failure a planner may see. `prints` masks what handlers print.
"""

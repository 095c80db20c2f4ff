"""What to try next. A loop (`repair`, `verify`, `agent`) takes turns as `driver` lays down, and `session` does the
work of each: it asks the planner, checks the flow, and runs it. All of a loop's state is in its `Run`.

A planner's flow is not trusted. `obligations` holds it to the flow before it, `rights` to what the person granted,
`named_files` to the files that they named, and `sent_commands` to what has gone out already.

`resuming` and `edited_file` go on with a run that has stopped.
"""

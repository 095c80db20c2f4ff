"""What happened, and its stored form.

A `run` has its `flags`, and an `attempt` for each flow tried. `store` saves it as two files: a snapshot in the format
of `schema`, and a `journal` that gains a line before and after each command. `content` tells whether a value has
changed, and `values` makes JSON of one. The `results` that a line cannot hold get a folder, in the formats of `packing`
and `arrow`. A model's answers are kept apart, as `recordings` beside the notebook.
"""

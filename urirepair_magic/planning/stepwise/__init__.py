"""Planning by code, from the words of the goal and of the routes, with an optional small model's help.

`goal` cuts the goal into tokens and clauses, and `mentions` finds what could be a value. `slots` reads what each field
wants, and `evidence` scores a mention for a slot. `filling` picks one step's values, and `outline` picks the steps.
`form` lets a model vote on doubtful values, and `mending` refills the fields that failed.
"""

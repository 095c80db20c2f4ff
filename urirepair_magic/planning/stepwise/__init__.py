"""Planning by code, from the words of the goal and of the routes, with an optional small model's help.

1. Read. `goal` cuts the goal into tokens and clauses, `literals` and `mentions` find what could be a value, and
   `slots` reads what each field wants.
2. Score, with the table in `weights`. `evidence` gathers a slot's choices from `values`, `wording` and `cues`,
   `offers` adds earlier results, and `fit` scores a route for some words.
3. Choose. `filling` picks one step's values, `outline` picks the steps, and `doubts` may refuse them.
   `instructions` then makes each prompt whole.

`form` lets a model vote on doubtful values, and `mending` refills the fields that failed. `planner` is the way in.
"""

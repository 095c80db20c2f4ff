"""Goals about a table, read by a grammar over the table's own columns and values.

1. `table` says what each column holds, and `values` finds the goal's words among the values.
2. `tagging` turns the goal into tags, with `lexicon` for the grammar's words and `naming` for the columns'.
3. `reading` rewrites the tags by the rules of `terms`, `filters` and `ordering`. `leftovers` judges what remains.
4. `questions` and `charts` make a `query` of them, and `steps` a flow.

`grammar` does all that for a goal, and `planner` is the way in. `small_model` asks for SQL where the grammar cannot
read the goal, and `facts` is all that a model is told of a table.
"""

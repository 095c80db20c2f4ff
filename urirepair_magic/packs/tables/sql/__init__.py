"""The SQL route: one read-only statement, in a throwaway DuckDB that holds only the step's tables.

`query.select` is the way in. `parameters` parts the step's fields into tables and the values of `$names`. `tables`
hands each table to the `engine`, which is sealed. `objects` puts stand-ins in the place of Python's own values, and
the originals back into the result. `syntax` parses the statement: to follow a column through it, to compare labels in
their own order, and to remark on a text that it looks for in vain. `remarks` and `interrupts` serve databases too.

Only `parameters` is light enough for every run to import, and `syntax` is loaded only by a query that needs it.
"""

"""How a file becomes a frame. `read.read_file` takes it through three stages.

1. A format's reader gives a `Grid` of text cells (`cells`): `delimited`, `xlsx`, `ods`, or `workbooks` for xls.
2. `layout` finds the header, and the totals and notes below the table. `totals` says whether a row is a sum.
3. `columns.typed` converts each column in which every value fits, by the rules in `numbers` and `dates`.

JSON (`records`) and SQLite (`database`) name their own columns, so they skip to the last stage. What could be read
in two ways is kept as it is, with a remark that names the row and the option that decides it.
"""

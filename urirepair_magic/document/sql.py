"""The parts of a query in which a word is no name, as regular expressions."""

SQL_TEXT = r"'[^']*'"
SQL_COMMENT = r"--[^\n]*|/\*(?s:.*?)\*/"

"""What a person's function depends on. A repair and the cache both ask here.

A result may be reused if we know all that the call read, and none of it has changed. Three things tell:

- `survey.py` digests what the function holds and is given: its code, helpers, classes and globals.
- Python's audit events name each file that it opens or lists (`routes/reads.py`).
- `libraries.py` lists the libraries of which those two show everything. A function that enters any other depends on
  all that it could have read: the data files (`disk.py`), and the globals and settings that its words may name.

What has no digest at all runs again: code that reads the clock or the system (`bytecode.py`), or that may reach a
server (`servers.py`). `calls.py` puts these together.
"""

"""The run directory (docs/reference/run-format.md). No other package knows a file's name, its CSV or its raw JSON.

`schema`, `files`, `indexes`, `records`, `hosts`, `launches`, `listing`, `metadata`, `recorded` and `symbols` need only
the standard library, so that `pcntr run` starts without pandas.
"""

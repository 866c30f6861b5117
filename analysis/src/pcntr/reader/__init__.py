"""Reads the files of a run directory. Knows the format, and nothing of the analyses."""

"""What the rules call large, many and small."""

MAJOR_SHARE = 0.05
NOTE_SHARE = 0.01
FEWEST_WAKEUPS = 10
LEAST_SECONDS = 0.05
"""A shorter loss can be the skew with which PEs start, or a few time slices on a busy host."""

MANY = 100
"""Calls or messages of one PE, of which a program's start and end make fewer."""
VERY_MANY = 1000
SEVERAL = 8
"""As many as are worth making into one."""

FLAG_BYTES = 16
SMALL_BYTES = 256
BATCH_BYTES = 8192
"""From here on, an operation's bytes cost more than making it."""
MUCH_BYTES = 1 << 20
FRACTION = 0.25
"""What is small beside a whole: the skew of a snapshot beside a call, a call beside an absence, or exceptions."""

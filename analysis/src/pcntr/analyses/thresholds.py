"""The thresholds that several rules share. A threshold that only one rule uses is in that rule's module.

`NOTABLE_SHARE` is in `analyses/account.py`, and `NEARLY_ALL` in `callsites/lines.py`.
"""

MAJOR_SHARE = 0.05
"""A finding is major from this share of the run. Most rules report nothing smaller."""
NOTE_SHARE = 0.01
"""Patterns that get worse with more PEs or a slower network are reported from this share, by `Facts.matters`."""
FEWEST_WAKEUPS = 10
"""A time that rests on fewer samples is too uncertain to raise a finding, or to make one major."""
LEAST_SECONDS = 0.05
"""Some PE must lose this long. A shorter loss can be PEs starting at different times, or a busy host's time slices."""

MANY = 100
"""Calls or messages of one PE. A program's set-up and shutdown make fewer, so this many come from its main work."""
VERY_MANY = 1000
"""Calls or operations of one PE, from which their number alone can be the problem."""
SEVERAL = 8
"""From this many operations, blocks or windows, merging them into one is worth the change."""

FLAG_BYTES = 16
"""A read of up to this size may be polling a flag or a lock, and not moving data."""
SMALL_BYTES = 256
"""An operation, or a block of a strided one, is small below this size."""
BATCH_BYTES = 8192
"""From this size, moving an operation's bytes costs more than its fixed overhead, so larger batches gain little."""
MUCH_BYTES = 1 << 20
"""Traffic of one PE that is worth a finding even in few operations. Also a large piece of a file."""
FRACTION = 0.25
"""A part below this share of its whole is treated as small. For example: the skew between PEs' samples beside the
length of a call, a call beside the time that its peer spends outside the runtime, or the exceptions to a pattern."""

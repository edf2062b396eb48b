"""Touch logs and arm recordings in, and touch logs out.

A `file` or a `bag` becomes validated `rows`, which are split into `segments`. Their `streams` are
aligned, `contact` is detected and `frames` are applied, and the result is cut into `actions`.
"""

from tactex.logs.file import log_table, read_log, write_log

__all__ = ["log_table", "read_log", "write_log"]

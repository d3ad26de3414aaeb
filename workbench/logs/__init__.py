"""Read the replies in a log. Start with `reader.py`; `formats.py` lists the formats, one module each."""

from workbench.files.records import BadRow
from workbench.logs.columns import WHOLE_ROW, UnclearColumn
from workbench.logs.reader import log_columns, log_rows, read_log, replies_in

__all__ = ["WHOLE_ROW", "BadRow", "UnclearColumn", "log_columns", "log_rows", "read_log", "replies_in"]

"""Read the replies in a log. Start with `reader.py`; `formats.py` lists the formats, one module each."""

from workbench.files.logs.columns import WHOLE_ROW, UnclearColumn
from workbench.files.logs.reader import log_columns, log_rows, read_log, replies_in
from workbench.files.records import BadRow

__all__ = ["WHOLE_ROW", "BadRow", "UnclearColumn", "log_columns", "log_rows", "read_log", "replies_in"]

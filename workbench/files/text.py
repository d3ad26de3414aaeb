"""The one place where the bytes of a user's file become text."""

import io
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, cast

from workbench.errors import InputError


def read_text(
    source: Path | bytes | IO[bytes], name: str, *, limit: int = -1, newline: str | None = None
) -> str:
    """Up to `limit` characters. `name` is what an error calls the file, and `newline` is as for `open`.

    An OSError is left to the caller, which knows what to advise when its file is missing.
    """
    with ExitStack() as stack:
        if isinstance(source, Path):
            source = stack.enter_context(source.open("rb"))
        stream = io.BytesIO(source) if isinstance(source, bytes) else source
        try:
            return io.TextIOWrapper(cast(Any, stream), "utf-8-sig", newline=newline).read(limit)
        except UnicodeDecodeError:
            raise InputError(f"Cannot read {name}: it is not UTF-8 text. Save it as UTF-8.") from None

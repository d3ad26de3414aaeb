"""The one place where the bytes of a user's file become text."""

import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, cast

from workbench.core.values import shorten
from workbench.errors import InputError
from workbench.files.records import Note, OnNote, log_note
from workbench.files.streams import peek

# The encodings that are detected, and offered on upload. The user may name any that Python knows.
ENCODINGS = {
    "utf-8": "UTF-8",
    "utf-16": "UTF-16",
    "utf-32": "UTF-32",
    "cp1252": "Western European (Windows-1252)",
    "cp1250": "Central European (Windows-1250)",
    "cp1251": "Cyrillic (Windows-1251)",
    "cp1253": "Greek (Windows-1253)",
    "cp1254": "Turkish (Windows-1254)",
    "cp1255": "Hebrew (Windows-1255)",
    "cp1256": "Arabic (Windows-1256)",
    "cp1257": "Baltic (Windows-1257)",
    "cp874": "Thai (Windows-874)",
    "cp932": "Japanese (Shift JIS)",
    "cp949": "Korean (CP949)",
    "gb18030": "Simplified Chinese (GB 18030)",
    "big5hkscs": "Traditional Chinese (Big5)",
}

_SAMPLE_BYTES = 200_000
# In trials on short files, chardet's wrong guesses scored up to 0.05, and ordinary sentences 0.15 or more.
_MIN_CONFIDENCE = 0.06


class EncodingError(InputError):
    """The file's encoding is unclear, or is not the one that was named. `guess` is the likeliest one."""

    def __init__(self, cause: str, guess: str | None, has_option: bool) -> None:
        option = f", or name its encoding, as in --encoding {guess or 'cp1252'}" if has_option else ""
        super().__init__(f'{cause} Save it as UTF-8 (in Excel, "CSV UTF-8"){option}.')
        self.cause, self.guess = cause, guess


@contextmanager
def open_text(
    stream: IO[bytes],
    name: str,
    *,
    encoding: str | None = None,
    newline: str | None = None,
    on_note: OnNote = log_note,
    has_option: bool = True,
) -> Iterator[IO[str]]:
    """Decode strictly, so that no letter is ever replaced or dropped. A BOM may remain at the start.

    `name` is what messages call the file. `has_option` says whether the user can name its encoding.
    """
    sample, stream = peek(stream, _SAMPLE_BYTES)
    if encoding is None and not sample.isascii():
        import chardet

        found = chardet.detect(sample, include_encodings=[*ENCODINGS, "utf-8-sig"], compat_names=False)
        encoding = found["encoding"]
        if encoding is None or found["confidence"] < _MIN_CONFIDENCE:
            cause = f"Cannot read {name}: it is not UTF-8, and its encoding cannot be detected reliably."
            raise EncodingError(cause, encoding, has_option)
        if not encoding.startswith("utf"):
            remedy = "name its encoding with --encoding" if has_option else "save it as UTF-8"
            label = ENCODINGS.get(encoding, encoding)
            on_note(Note(f"Read {name} as {label}, which is a guess. If any letters are wrong, {remedy}."))
    encoding = encoding or "utf-8"
    try:
        text = io.TextIOWrapper(cast(Any, stream), encoding, newline=newline)
    except (LookupError, ValueError):
        raise InputError(
            f"There is no text encoding named {shorten(encoding)!r}. Use a name such as utf-8 or cp1252."
        ) from None
    try:
        yield text
    except UnicodeError as error:
        cause = f"Cannot read {name}: it is not {ENCODINGS.get(encoding, encoding)} text{_place(error)}."
        raise EncodingError(cause, None, has_option) from None


def read_text(
    source: Path | bytes | IO[bytes],
    name: str,
    *,
    encoding: str | None = None,
    limit: int = -1,
    newline: str | None = None,
    on_note: OnNote = log_note,
    has_option: bool = True,
) -> str:
    """Up to `limit` characters, without a BOM. The other arguments are as for `open_text`.

    An OSError is left to the caller, which knows what to advise when its file is missing.
    """
    with ExitStack() as stack:
        if isinstance(source, Path):
            source = stack.enter_context(source.open("rb"))
        stream = io.BytesIO(source) if isinstance(source, bytes) else source
        text = stack.enter_context(
            open_text(
                stream, name, encoding=encoding, newline=newline, on_note=on_note, has_option=has_option
            )
        )
        return text.read(limit).removeprefix("\ufeff")


def _place(error: UnicodeError) -> str:
    if not isinstance(error, UnicodeDecodeError):
        return ""
    nearby = repr(bytes(error.object[max(error.start - 20, 0) : error.end + 10]))
    return f" (near {nearby.removeprefix('b')})"

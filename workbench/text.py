"""The one place where the bytes of a user's file become text."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import IO

import webencodings

from workbench.errors import InputError

CHUNK_BYTES = 65_536

# The encodings that the app offers. Elsewhere the user may name any that Python knows.
ENCODINGS = {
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
    "mac-roman": "Western European (Mac)",
    "utf-16-le": "UTF-16",
    "utf-32": "UTF-32",
}


class EncodingError(InputError):
    """The file is not in the encoding that it was read in. `sample` is its bytes around the first misfit."""

    def __init__(
        self, name: str, misfit: str, sample: bytes, *, has_option: bool, example: str = "cp1252"
    ) -> None:
        option = f", or name its encoding, as in --encoding {example}" if has_option else ""
        self.misfit, self.sample = misfit, sample  # Such as "not UTF-8 text".
        self.cause = f"Cannot read {name}: it is {misfit}."
        self.remedy = f'Save it as UTF-8 (in Excel, "CSV UTF-8"){option}.'
        super().__init__(f"{self.cause} {self.remedy}")

    def previews(self) -> dict[str, str]:
        """The sample in each of `ENCODINGS` that can read it, for a person to choose by."""
        previews = {}
        for encoding in ENCODINGS:
            with suppress(UnicodeError):
                text = codecs.getincrementaldecoder(encoding)().decode(self.sample)
                if "\0" not in text and encoding.startswith("utf") == (b"\0" in self.sample):
                    previews[encoding] = " ".join(text.split())
        return previews


def decode(
    chunks: Iterable[bytes], name: str, *, encoding: str | None = None, has_option: bool = True
) -> Iterator[str]:
    """Decode by the BOM, or else as `encoding`, or else as UTF-8. No letter is ever replaced or dropped.

    `name` is what messages call the file. `has_option` says whether the user can name its encoding.
    """
    codec = find_codec(encoding)
    used = webencodings.Encoding(codec.name, codec)
    try:
        if codec.name.startswith("utf-32"):  # webencodings would take its BOM for UTF-16's.
            texts = codecs.iterdecode(chunks, codec.name)
        else:
            texts, used = webencodings.iter_decode(chunks, used, errors="strict")
        first = next(texts, "")
        if "\0" in first[:4]:  # UTF-32, or UTF-16 with no BOM. Their zero bytes are valid in most encodings.
            sample = first[:80].encode(used.codec_info.name)
            has_bom = used.name != codec.name
            raise EncodingError(
                name,
                f"not {codec.name.upper()} text",
                codecs.BOM_UTF16_LE + sample if has_bom else sample,
                has_option=has_option,
                example="utf-32" if has_bom else "utf-16-le",
            )
        yield first.lstrip("\ufeff")
        yield from texts
    except UnicodeError as error:
        sample = _words_around(error) if isinstance(error, UnicodeDecodeError) else b""
        place = f" (near {repr(sample[:60]).removeprefix('b')})" if sample else ""
        raise EncodingError(
            name, f"not {used.name.upper()} text{place}", sample, has_option=has_option
        ) from None


def find_codec(encoding: str | None) -> codecs.CodecInfo:
    name = encoding or "utf-8"
    try:
        "".encode(name)  # Refuses the codecs that are not for text, such as hex.
        return codecs.lookup(name)
    except (LookupError, ValueError):
        raise InputError(
            f"There is no text encoding named {name[:60]!r}. Use a name such as utf-8 or cp1252."
        ) from None


def _words_around(error: UnicodeDecodeError) -> bytes:
    """Starts after a space or a separator, so that it never starts inside a character of several bytes."""
    before = bytes(error.object[max(error.start - 20, 0) : error.start])
    if error.start > 20:
        before = re.split(rb'[\s,;"]', before, maxsplit=1)[-1]
    after = bytes(error.object[error.start : error.start + 60])
    if b"\0" in before + after:
        return before + after
    return before.rpartition(b"\n")[2] + after.splitlines()[0]


def read_text(
    source: Path | bytes | IO[bytes],
    name: str,
    *,
    encoding: str | None = None,
    limit: int | None = None,
    newline: str | None = None,
    has_option: bool = True,
) -> str:
    """Up to `limit` characters, without a BOM. `newline` is as for `open`, and the rest as for `decode`.

    An OSError is left to the caller, which knows what to advise when its file is missing.
    """
    with ExitStack() as stack:
        if isinstance(source, Path):
            source = stack.enter_context(source.open("rb"))
        stream = io.BytesIO(source) if isinstance(source, bytes) else source
        chunks = iter(partial(stream.read, CHUNK_BYTES), b"")
        texts, length = [], 0
        for text in decode(chunks, name, encoding=encoding, has_option=has_option):
            texts.append(text)
            length += len(text)
            if limit is not None and length >= 2 * limit:  # Twice, because each CRLF may become one LF.
                break
    return io.StringIO("".join(texts), newline=newline).read(limit)

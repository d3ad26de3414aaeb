"""Documents as a dataset: a folder, many uploaded files, or a table's column of paths."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any
from unicodedata import normalize

from workbench.core.attachments import Attachment, is_web_address, split_reference
from workbench.core.cells import PathText
from workbench.core.label_columns import NullAnswer, is_partial
from workbench.core.values import Json, dump, printable, shorten
from workbench.core.words import some
from workbench.documents.formats import BY_SUFFIX
from workbench.errors import InputError
from workbench.files.records import MAX_ROW_CHARACTERS, Note, OnNote, log_note
from workbench.files.writing import write_atomically
from workbench.text import read_text

MAX_FILES = 200_000  # A document and an answer for each row of the largest dataset.

_SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx")
_MAX_PATH = 200


def read_folder(
    folder: Path, *, variables: Sequence[str] = (), encoding: str | None = None, on_note: OnNote = log_note
) -> list[dict[str, Any]]:
    """A row for each document in the folder and below it, with the answer in NAME.json if there is one."""

    def answer_bytes(name: str) -> bytes:
        _require_inside(folder, name, "answer")
        with (folder / name).open("rb") as file:
            return file.read(4 * MAX_ROW_CHARACTERS)

    names = file_names(folder)
    if links := [name for name in names if (folder / name).is_dir()]:
        message = f"Not read, because a link to a folder is not followed: {printable(some(links))}."
        on_note(Note(f"{message} Copy the files here.", is_incomplete=True))
        names = [name for name in names if name not in links]
    return _rows(names, lambda name: document_in(folder, name, encoding), answer_bytes, variables, on_note)


def read_uploads(
    files: Iterable[tuple[str, bytes]],
    *,
    variables: Sequence[str] = (),
    encoding: str | None = None,
    on_note: OnNote = log_note,
) -> list[dict[str, Any]]:
    """As `read_folder`, for files that are given by name and content."""
    contents: dict[str, bytes] = {}
    for name, content in files:
        if contents.setdefault(name, content) != content:
            raise InputError(f"Two different files are called {shorten(name)!r}. Rename one.")

    def document(name: str) -> Attachment:
        return Attachment.from_bytes(contents[name], name, encoding=encoding)

    names = sorted(name for name in contents if not any(map(_is_skipped, PurePosixPath(name).parts)))
    return _rows(names, document, contents.__getitem__, variables, on_note)


def file_names(folder: Path) -> list[str]:
    """Sorted, and relative to the folder. Hidden files and the lock files of Office are left out."""

    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot read the folder {error.filename}: {error.strerror}. Check its permissions.")

    names: list[str] = []
    for parent, subfolders, files in os.walk(folder, onerror=refuse):
        subfolders[:] = [name for name in subfolders if not _is_skipped(name)]
        links = [name for name in subfolders if Path(parent, name).is_symlink()]  # Named, and not entered.
        start = Path(parent).relative_to(folder)
        names += [(start / name).as_posix() for name in (*files, *links) if not _is_skipped(name)]
        if len(names) > MAX_FILES:
            raise InputError(f"{folder} holds more than {MAX_FILES:,} files. Give one of its subfolders.")
    return sorted(names)


def _is_skipped(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _SYSTEM_FILES


def _rows(
    names: Sequence[str],
    document: Callable[[str], Attachment],
    answer_bytes: Callable[[str], bytes],
    variables: Sequence[str],
    on_note: OnNote,
) -> list[dict[str, Any]]:
    answers = _answer_names(names)
    read = [name for name in variables if name != "id"]
    column = read[0] if len(read) == 1 else "input"
    rows = []
    for name in names:
        if is_document_name(name) or name in answers:  # With an answer, a file of any kind is meant to count.
            row: dict[str, Any] = {"id": printable(name), column: document(name)}
            if name in answers:
                row["expected"] = _read_answer(answers[name], answer_bytes)
            rows.append(row)
    if not rows:
        raise InputError(
            "There is no document among these files. Give PDF, DOCX, xlsx, HTML, XML, email, CSV, text or "
            "image files, or name a table of inputs."
        )
    used = {*answers, *answers.values()}
    unused = [name for name in names if name not in used and not is_document_name(name)]
    if lone := [name for name in unused if _is_json(name)]:
        fields = {key for row in rows if isinstance(row.get("expected"), dict) for key in row["expected"]}
        is_missed = any(_is_answer(name, answer_bytes, fields) for name in lone)
        message = f"Not read, because no document has the same name: {printable(some(lone))}."
        on_note(Note(message, is_incomplete=is_missed))
    if others := [name for name in unused if not _is_json(name)]:
        on_note(Note(f"Not read, because the kind of file is not supported: {printable(some(others))}."))
    return rows


def _is_answer(name: str, answer_bytes: Callable[[str], bytes], fields: set[str]) -> bool:
    """Whether it has mostly the other answers' fields. A schema or a baseline may lie in the folder too."""
    with suppress(InputError):
        answer = _read_answer(name, answer_bytes)
        return 2 * len(fields & answer.keys()) > len(answer) if isinstance(answer, dict) else not fields
    return False


def is_document_name(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() in BY_SUFFIX


def _is_json(name: str) -> bool:
    return name.lower().endswith(".json")


def _stem(name: str) -> str:
    return name.removesuffix(PurePosixPath(name).suffix)


def _answer_names(names: Collection[str]) -> dict[str, str]:
    """The answer's file, for each document that has one: a.pdf.json if there is one, and else a.json."""
    as_written = {_stem(name): name for name in names if _is_json(name)}
    in_any_case = {stem.casefold(): name for stem, name in as_written.items()}
    claims = defaultdict(list)
    for name in (name for name in names if not _is_json(name)):
        found = as_written.get(name) or as_written.get(_stem(name)) or in_any_case.get(_stem(name).casefold())
        if found:
            claims[found].append(name)
    answers = {}
    for answer, files in claims.items():
        first, *others = list(filter(is_document_name, files)) or files
        if others:
            raise InputError(
                f"{answer} could be the answer of {first} or of {others[0]}. "
                f"Name it after one of them, as in {first}.json."
            )
        answers[first] = answer
    return answers


def _read_answer(name: str, answer_bytes: Callable[[str], bytes]) -> Json:
    def refuse_constant(word: str) -> None:
        raise ValueError(f"{word} is not a JSON value")

    try:
        text = read_text(BytesIO(answer_bytes(name)), name, has_option=False)
        answer = json.loads(text, parse_constant=refuse_constant)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}. Check its permissions.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"The answer {name} is not valid JSON: {error}. Correct it, or remove it.") from None
    return answer if isinstance(answer, dict | list) else dump(answer)  # Text is read like a table's cell.


def write_answer(folder: Path, inputs: Mapping[str, Any], expected: Json) -> None:
    """Save the answer of the document that a cell of `inputs` names. None removes it."""
    if is_partial(expected):
        raise InputError("The label was not saved: a document's answer must be whole. Label every field.")
    names = file_names(folder)
    name = next((cell for cell in inputs.values() if cell in names), None)
    if name is None:
        raise InputError(f"The label was not saved: its document is no longer in {folder}. Put it back.")
    shares_stem = sum(1 for each in names if _stem(each).casefold() == _stem(name).casefold()) > 1
    answer = _answer_names(names).get(name, f"{name if shares_stem else _stem(name)}.json")
    _require_inside(folder, answer, "answer")
    if expected is None:
        (folder / answer).unlink(missing_ok=True)
    else:
        value = None if isinstance(expected, NullAnswer) else expected
        write_atomically(folder / answer, dump(value, indent=2) + "\n")


def document_in(folder: Path, name: str, encoding: str | None = None) -> Attachment:
    """The file that a dataset in `folder` names. If it is missing or outside, reading it says so."""
    try:
        _require_inside(folder, name, "file")
        return Attachment.from_path(_path(folder, name), name, encoding=encoding, keep_pages=True)
    except InputError as error:
        return Attachment.unavailable(name, str(error))


def _path(folder: Path, name: str) -> Path:
    """Windows separates folders with backslashes, and macOS writes an accent apart from its letter."""
    portable = name.strip().replace("\\", "/").replace("\0", "")
    spellings = (name, portable, normalize("NFC", portable), normalize("NFD", portable))
    return next((folder / each for each in spellings if os.path.lexists(folder / each)), folder / portable)


def _require_inside(folder: Path, name: str, noun: str) -> None:
    is_on_another_system = PureWindowsPath(name).is_absolute() and not Path(name).is_absolute()
    if is_on_another_system or not Path(os.path.realpath(_path(folder, name))).is_relative_to(
        folder.resolve()
    ):
        raise InputError(
            f"The {noun} {shorten(name)!r} is outside the dataset's folder, {folder}. "
            "Move the file into that folder, or the dataset to a folder above the file."
        )


def given_document(cell: Any, encoding: str | None) -> Any:
    """A cell of a list or a data frame, with its document in the place of each `pathlib.Path`."""
    if isinstance(cell, list):
        return [given_document(each, encoding) for each in cell]
    if not isinstance(cell, PathText):
        return cell
    try:
        return Attachment.from_path(Path(cell), encoding=encoding, keep_pages=True)
    except InputError as error:
        return Attachment.unavailable(str(cell), str(error))


def named_document(cell: Any, folder: Path, encoding: str | None) -> Any:
    """A cell of a column of paths. There, `scan.heic` is a path too, and must not be sent as text."""
    is_word = isinstance(cell, str) and len(cell) <= _MAX_PATH and len(cell.split()) == 1
    if _is_path(cell) or (is_word and _is_local(cell) and PurePosixPath(cell).suffix[1:].isalpha()):
        return document_in(folder, cell, encoding)
    return cell


def paths_in(cells: Iterable[Any]) -> list[str]:
    """Empty unless the column is mostly paths. So one message among many that is a file's name stays text."""
    filled = list(filter(None, cells))
    paths = list(filter(_is_path, filled))
    return paths if 2 * len(paths) > len(filled) else []


def exists_in(folder: Path, name: str) -> bool:
    return os.path.lexists(_path(folder, name))


def _is_path(cell: Any) -> bool:
    is_short_line = isinstance(cell, str) and len(cell) <= _MAX_PATH and "\n" not in cell
    return is_short_line and "." in cell and is_document_name(cell.strip()) and _is_local(cell)


def _is_local(cell: Any) -> bool:
    return not (is_web_address(cell) or split_reference(cell) or cell.startswith("data:"))

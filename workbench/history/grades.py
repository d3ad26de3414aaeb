"""A grading model's verdicts, kept so that a value is graded once and can be scored again with no request."""

import json
from contextlib import suppress
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from workbench.core.values import Json, dump
from workbench.errors import HistoryError
from workbench.paths import home


class Grade(NamedTuple):
    right: bool
    reason: str
    model: str


def grade_key(rubric: str, value: Json, expected: Json) -> str:
    return sha256(json.dumps([rubric, value, expected], sort_keys=True).encode()).hexdigest()


def stored_grades() -> dict[str, Grade]:
    """Every grade by its key. Where a value was graded twice, the later grade counts."""
    try:
        status = _path().stat()
        return _read(_path(), status.st_mtime_ns, status.st_size)
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise HistoryError(f"Cannot read {_path()}: {error.strerror}. Check its permissions.") from None


def store_grade(key: str, grade: Grade) -> None:
    try:
        _path().parent.mkdir(parents=True, exist_ok=True)
        with _path().open("a", encoding="utf-8") as file:
            # The newline comes first, so that a line cut short by a crash cannot damage the next one.
            file.write("\n" + dump({"key": key, **grade._asdict()}))
    except OSError as error:
        raise HistoryError(
            f"Cannot write {_path()}: {error.strerror}. Set WORKBENCH_HOME to a folder that you can write to."
        ) from None


def _path() -> Path:
    return home() / "grades.jsonl"


@lru_cache(maxsize=1)
def _read(path: Path, *_version: int) -> dict[str, Grade]:
    grades = {}
    for line in path.read_bytes().splitlines():
        with suppress(ValueError, LookupError, TypeError):  # A damaged line is just graded again.
            record = json.loads(line)
            grades[record["key"]] = Grade(record["right"], record["reason"], record["model"])
    return grades

"""A saved report, which a later gate compares with.

It holds the values as well as the figures. They are scored again with the later labels and `scoring`, so
that correcting a label never looks like a change in the model.
"""

import json
import os
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from workbench.core.values import dump
from workbench.errors import InputError
from workbench.evaluation.report import Report
from workbench.files.text import read_text
from workbench.files.writing import write_atomically

FORMAT = 1


class SavedResult(BaseModel):
    key: str  # `Case.key`.
    outcome: str
    value: Any


class SavedVariant(BaseModel):
    variant: str
    results: list[SavedResult]


class Baseline(BaseModel):
    format: Literal[1]
    variants: list[SavedVariant] = Field(min_length=1)

    def variant_for(self, name: str) -> SavedVariant | None:
        """The variant of that name. A baseline with only one variant serves for all."""
        named = (each for each in self.variants if each.variant == name or len(self.variants) == 1)
        return next(named, None)


def save_report(report: Report, path: str | os.PathLike[str]) -> None:
    variants = [
        variant.to_dict()
        | {"results": [{"key": r.case.key, "outcome": r.outcome, "value": r.value} for r in variant.results]}
        for variant in report.variants
    ]
    data = {"format": FORMAT, "measure": report.measure, "notes": list(report.notes), "variants": variants}
    write_output(path, dump(data, indent=1) + "\n")


def write_output(path: str | os.PathLike[str], text: str) -> None:
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(Path(path), text)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path.") from None


def read_baseline(path: str | os.PathLike[str]) -> Baseline:
    remedy = "Make one with `workbench evaluate --save FILE`, or `report.save(path)`."
    try:
        data = json.loads(read_text(Path(path), f"the baseline {path}"))
        if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > FORMAT:
            raise InputError(f"The baseline {path} was saved by a newer release. Upgrade the workbench.")
        return Baseline.model_validate(data)
    except OSError as error:
        raise InputError(f"Cannot read the baseline {path}: {error.strerror}. {remedy}") from None
    except (json.JSONDecodeError, RecursionError, ValidationError):
        raise InputError(f"The baseline {path} is not a saved report. {remedy}") from None

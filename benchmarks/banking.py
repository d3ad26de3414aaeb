"""Banking77, for the benchmarks that read it: FOLDER holds banking-train.csv and banking-test.csv."""

import argparse
import csv
from pathlib import Path

from workbench.core.written_values import normalize_text
from workbench.recipes.nearest import TextIndex


def argument_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help=__doc__)
    return parser


def read_rows(folder: Path, part: str) -> list[dict[str, str]]:
    with (folder / f"banking-{part}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def nearest_labels(train: list[dict[str, str]], rows: list[dict[str, str]]) -> list[str]:
    """For each row, the label of the training row that is most like it."""
    index = TextIndex([normalize_text(row["text"]) for row in train])
    return [train[index.examples_for(normalize_text(row["text"]), 1)[0]]["category"] for row in rows]

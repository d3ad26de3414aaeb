"""How many of each answer's values can be found in the text that is extracted from its document.

    uv run --with pypdf --with pdfplumber python benchmarks/document_text.py FOLDER

FOLDER holds documents, each with NAME.json. A value is a text or a number, and is searched for as `doubts`
does. Some are not printed as such, so no reader finds all. The other readers take only PDFs.
"""

import argparse
from collections import Counter
from io import BytesIO
from pathlib import Path

import pdfplumber
import pypdf

from workbench import Recipe
from workbench.core.attachments import documents_in, message_text
from workbench.core.grounding import Source
from workbench.core.values import walk
from workbench.files.datasets import read_inputs
from workbench.recipes.prompt import build_prompt


def with_pypdf(data: bytes, mode: str) -> str:
    return "\n".join(page.extract_text(extraction_mode=mode) for page in pypdf.PdfReader(BytesIO(data)).pages)


def with_pdfplumber(data: bytes, *, layout: bool) -> str:
    with pdfplumber.open(BytesIO(data)) as document:
        return "\n".join(page.extract_text(layout=layout) for page in document.pages)


PEERS = {
    "pypdf": lambda data: with_pypdf(data, "plain"),
    "pypdf layout": lambda data: with_pypdf(data, "layout"),
    "pdfplumber": lambda data: with_pdfplumber(data, layout=False),
    "pdfplumber layout": lambda data: with_pdfplumber(data, layout=True),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    totals = {"PDFs": Counter(), "other kinds": Counter()}
    for row in read_inputs(parser.parse_args().folder):
        document, message = row["input"], build_prompt(Recipe(), row).messages[-1]
        if pictures := documents_in(message):
            print(f"{row['id']:<16} {len(pictures)} pictures in the request")
            continue
        values = [node for _, node in walk(row["expected"]) if type(node) in (str, int, float) and node != ""]
        texts, is_pdf = {"our request": message_text(message)}, document.media_type == "application/pdf"
        if is_pdf:
            texts |= {name: read(document.read()) for name, read in PEERS.items()}
        found = {name: len(list(filter(Source(text).find, values))) for name, text in texts.items()}
        totals["PDFs" if is_pdf else "other kinds"].update(values=len(values), **found)
        print(f"{row['id']:<16} of {len(values)} values: {found}")
    for kind, found in totals.items():
        values = found.pop("values", 0)
        print(f"{kind}, {values} values:", ", ".join(f"{name} {n / values:.1%}" for name, n in found.items()))


if __name__ == "__main__":
    main()

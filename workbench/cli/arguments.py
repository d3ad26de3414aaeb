"""Arguments that several commands share, and the files that they name."""

import re
import sys
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any

import typer

from workbench.core.values import shorten
from workbench.errors import InputError, SchemaError
from workbench.pipeline.parsing.edits import MAX_CHARACTERS
from workbench.text import read_text

if TYPE_CHECKING:
    from workbench.recipes.recipe import Recipe

STDIN = "-"
_CLASS_NAME = re.compile(r"[\w./-]+:[\w.]+")

SchemaOption = Annotated[
    str | None,
    typer.Option(
        "--schema",
        metavar="FILE|MODULE:CLASS",
        help="A file with JSON Schema or Pydantic source (never run), or your own class, which is imported.",
    ),
]
RecipeOption = Annotated[
    str | None,
    typer.Option("--recipe", metavar="RECIPE", help="A recipe's file, or a bundled recipe's name."),
]
ModelOption = Annotated[
    str | None,
    typer.Option(
        "--model",
        metavar="MODEL",
        help="ENDPOINT/NAME, such as ollama/qwen3; with --base-url, only NAME. Default: the recipe's.",
    ),
]
BaseUrlOption = Annotated[
    str | None,
    typer.Option(metavar="URL", help="An OpenAI-compatible server. Put its key in WORKBENCH_API_KEY."),
]
DatasetOption = Annotated[
    str,
    typer.Option(metavar="FILE", help="A table of inputs, with right answers in expected or expected.FIELD."),
]
ConcurrencyOption = Annotated[int, typer.Option(metavar="N", min=1, help="Requests to send at once.")]
RateLimitOption = Annotated[int | None, typer.Option(metavar="N", min=1, help="Stay within this rate.")]
LogArgument = Annotated[
    str, typer.Argument(metavar="LOG", help="Saved replies: a log, or a table. - is standard input.")
]
ColumnOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="The column or dotted path of the replies, if not detected; . for whole lines."
    ),
]
EncodingOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="The encoding of a file that is not UTF-8, such as cp1252. Not for --schema or --recipe.",
    ),
]
IgnoreToolOption = Annotated[
    list[str] | None,
    typer.Option("--ignore-tool", metavar="NAME", help="Leave out calls to this tool: they are not answers."),
]


def load_schema_or_recipe(schema: str | None, recipe: str | None) -> tuple[Any, "Recipe | None"]:
    """Load what `--schema` and `--recipe` name. Only a class may be given beside a recipe."""
    if recipe is None:
        return load_schema(schema), None
    if schema is not None and not names_class(schema):
        raise InputError("Give a --schema file or --recipe, not both: a recipe has its own schema.")
    from workbench.recipes.recipe import Recipe

    return load_schema(schema), Recipe.load(recipe)


def names_class(schema: str) -> bool:
    return bool(_CLASS_NAME.fullmatch(schema)) and not Path(schema).exists()


def load_schema(schema: str | None) -> Any:
    """The JSON Schema or the Python type that `--schema` names, or None."""
    if schema is None:
        return None
    if names_class(schema):
        from workbench.schema.python_types import import_type

        return import_type(schema)
    if schema == STDIN:
        raise InputError("Standard input is for replies. Give --schema a file.")
    from workbench.schema.load import read_schema

    try:
        return read_schema(read_file(schema, newline=None, has_option=False))
    except SchemaError as error:
        raise SchemaError(f"{schema}: {error}") from error


def read_file(
    name: str, *, encoding: str | None = None, newline: str | None = "", has_option: bool = True
) -> str:
    """Read at most one character past the pipeline's size limit, so that the pipeline can report it."""
    try:
        source = sys.stdin.buffer if name == STDIN else Path(name)
        return read_text(
            source,
            _shown(name),
            encoding=encoding,
            limit=MAX_CHARACTERS + 1,
            newline=newline,
            has_option=has_option,
        )
    except OSError as error:
        is_json = name.lstrip().startswith(("{", "[", "```"))
        remedy = "Give the path of a file, not its text." if is_json else "Check the path."
        raise InputError(f"Cannot read {shorten(_shown(name), 200)}: {error.strerror}. {remedy}") from None


def file_or_stdin(name: str) -> str | IO[bytes]:
    return sys.stdin.buffer if name == STDIN else name


def no_replies(log: str) -> InputError:
    return InputError(
        f"There are no replies in {_shown(log)}. Check it, or say where they are with --column. "
        "If each whole line is a reply, use --column '.'."
    )


def _shown(name: str) -> str:
    return "standard input" if name == STDIN else name or '""'

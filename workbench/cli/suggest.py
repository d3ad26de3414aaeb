"""`workbench suggest`."""

from typing import Annotated

import typer

from workbench.cli.arguments import (
    ColumnOption,
    LogArgument,
    RecipeOption,
    SchemaOption,
    file_or_stdin,
    read_judge,
)
from workbench.cli.terminal import result_json


def suggest(
    log: LogArgument,
    schema: SchemaOption = None,
    recipe: RecipeOption = None,
    column: ColumnOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line for each fix.")] = False,
) -> None:
    """Propose fixes for the recurring mistakes in saved replies, each tried on them, with no model call."""
    from workbench.analysis.sources import replies_of
    from workbench.analysis.suggest import suggest as find_fixes

    json_schema, loaded = read_judge(schema, recipe)
    for fix in find_fixes(replies_of(file_or_stdin(log), column=column), schema=json_schema, recipe=loaded):
        result_json(fix.to_dict())

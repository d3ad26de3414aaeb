"""`workbench suggest`: propose fixes for the mistakes that recur in a log."""

from textwrap import indent
from typing import TYPE_CHECKING, Annotated

import typer

from workbench.cli.arguments import (
    ColumnOption,
    EncodingOption,
    IgnoreToolOption,
    LogArgument,
    RecipeOption,
    SchemaOption,
    file_or_stdin,
    load_schema_or_recipe,
    no_replies,
)
from workbench.cli.terminal import explain, explain_reading, result, result_json

if TYPE_CHECKING:
    from workbench.suggestions import Fix


def suggest(
    log: LogArgument,
    schema: SchemaOption = None,
    recipe: RecipeOption = None,
    column: ColumnOption = None,
    encoding: EncodingOption = None,
    ignore_tools: IgnoreToolOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line for each fix.")] = False,
) -> None:
    """Propose fixes for recurring mistakes. Rules are tried on the saved replies, and no model is called."""
    from workbench.suggestions import suggest as find_fixes

    json_schema, loaded = load_schema_or_recipe(schema, recipe)
    fixes = find_fixes(
        file_or_stdin(log),
        schema=json_schema,
        recipe=loaded,
        column=column,
        encoding=encoding,
        ignore_tools=ignore_tools or (),
    )
    explain_reading(fixes.caveats, fixes.log)
    if not fixes.judged:
        raise no_replies(log)
    explain(fixes.summary)
    for number, fix in enumerate(fixes, 1):
        if as_json:
            result_json(fix.to_dict())
        else:
            result(_describe(number, fix))


def _describe(number: int, fix: "Fix") -> str:
    from workbench.core.yaml_text import write_yaml

    lines = [fix.summary]
    if fix.kind != "rule":  # A rule carries its own reason.
        lines.append(fix.because)
    if addition := fix.addition:
        lines += ["Add to the recipe:", indent(write_yaml(addition).rstrip(), "  ")]
    task = f" ({fix.task})" if fix.task else ""
    return f"{number}. {fix.title}{task}\n" + indent("\n".join(lines), "   ") + "\n"

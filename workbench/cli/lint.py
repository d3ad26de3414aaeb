"""`workbench lint`."""

from typing import Annotated

import typer

from workbench.cli.arguments import EncodingOption, SchemaOption, load_schema
from workbench.cli.terminal import REJECTED, explain, result, result_json
from workbench.errors import RecipeError


def lint(
    recipes: Annotated[
        list[str], typer.Argument(metavar="RECIPE...", help="Recipe files, or names of bundled recipes.")
    ],
    encoding: EncodingOption = None,
    schema: SchemaOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line for each finding.")] = False,
) -> None:
    """Find mistakes in recipes, with no model call. Exits with 1 if there is an error or a warning."""
    from workbench.core.words import count
    from workbench.recipes.lint import Finding
    from workbench.recipes.lint import lint as find_mistakes
    from workbench.recipes.recipe import Recipe

    validator = load_schema(schema)
    levels: list[str] = []
    for name in recipes:
        try:
            recipe, lines = Recipe.load_with_lines(name, encoding=encoding)
            findings = find_mistakes(recipe, lines=lines, schema=validator)
        except RecipeError as error:  # The other recipes are still checked.
            findings = (Finding("error", (), str(error), ""),)
        for found in findings:
            levels.append(found.level)
            if as_json:
                keys = ("level", "place", "line", "message", "remedy", "blocks_sending")
                result_json({"recipe": name} | {key: getattr(found, key) for key in keys})
            else:
                position = f"{name}:{found.line}" if found.line else name
                place = f"{found.place}: " if found.location else ""
                result(f"{position}: {found.level}: {place}{found.message} {found.remedy}".rstrip())
    errors, warnings = levels.count("error"), levels.count("warning")
    explain(f"{count(len(recipes), 'recipe')}: {count(errors, 'error')}, {count(warnings, 'warning')}.")
    if errors or warnings:
        raise typer.Exit(REJECTED)

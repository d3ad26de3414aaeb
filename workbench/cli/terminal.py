"""Print results to standard output and explanations to standard error, with control characters escaped."""

import io
import os
import re
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TextIO

import typer

from workbench.core.values import Json, dump
from workbench.pipeline.records import Problem, count_after

if TYPE_CHECKING:
    from workbench.logs.report import LogReport
    from workbench.running.records import Run

REJECTED, MISUSE = 1, 2
_BROKEN_PIPE = 141  # The usual exit status of a program whose output pipe was closed.
_LISTED_PROBLEMS = 10
_LISTED_BAD_ROWS = 20

# Controls (but not tab and newline), line separators, overrides of the writing direction, lone surrogates.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def open_streams() -> None:
    # A stream that the caller closed is None, and `print` would then send explanations to standard output.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: PTH123, SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # JSON is UTF-8, whatever the locale.


def stop_writing(stream: TextIO) -> None:
    """Redirect a failed stream to the null device, or Python reports the error again when it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def escape_controls(text: str) -> str:
    """Write control characters as JSON escapes, so that JSON text still parses to the same value."""
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def result(text: str) -> None:
    try:
        print(escape_controls(text), flush=True)
    except OSError as error:
        stop_writing(sys.stdout)
        if isinstance(error, BrokenPipeError):
            raise typer.Exit(_BROKEN_PIPE) from None
        explain(f"Error: cannot write the result: {error.strerror}.")
        raise typer.Exit(MISUSE) from None


def result_json(value: Json, *, indent: int | None = None) -> None:
    result(dump(value, indent=indent))


def explain(text: str) -> None:
    try:
        print(escape_controls(text), file=sys.stderr, flush=True)
    except OSError:  # A closed standard error must not change the result or the exit status.
        stop_writing(sys.stderr)


def warn(warning: object) -> None:
    explain(f"Warning: {warning}")


def problem_lines(problems: tuple[Problem, ...]) -> list[str]:
    lines = [f"  {each.cause}: {each.message} {each.remedy}" for each in problems[:_LISTED_PROBLEMS]]
    rest = f"  … and {count_after(problems, len(lines))} more."
    return [*lines, rest] if len(problems) > len(lines) else lines


def explain_problems(problems: tuple[Problem, ...]) -> None:
    for line in problem_lines(problems):
        explain(line)


def explain_reading(caveats: Iterable[str], log: "LogReport") -> None:
    """Say how a log was read, and list the first rows that were left out."""
    for sentence in caveats:
        explain(sentence)
    for row in log.bad_rows[:_LISTED_BAD_ROWS]:
        explain(f"  {row}")
    explain_rest(log.unreadable + log.provider_errors - _LISTED_BAD_ROWS)


def explain_rest(unlisted: int) -> None:
    if unlisted > 0:
        explain(f"  … and {unlisted:,} more.")


def report_run(run: "Run") -> None:
    """A server's line for one call."""
    why = run.error or run.note or ""
    if not why and run.attempts and run.outcome in ("failed", "repaired"):
        why = run.attempts[-1].trace.summary
    explain(f"{run.outcome:<9}  {run.recipe.name}  {run.model}  {run.seconds:.1f} s  {why}".rstrip())


def tally(counts: Iterable[tuple[str, int]]) -> str:
    return ", ".join(f"{name} {number:,}" for name, number in counts)


def progress_bar(**options: Any) -> Any:
    """A progress bar that is shown only on a terminal, and erased when it closes."""
    from tqdm import tqdm

    return tqdm(disable=not sys.stderr.isatty(), leave=False, dynamic_ncols=True, **options)

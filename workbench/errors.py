"""Exceptions for misuse and for broken files or services. A bad reply raises none: it is a result."""


class WorkbenchError(Exception):
    """The base class of the workbench's errors. Its message names the cause and the remedy."""


class SchemaError(WorkbenchError, ValueError):
    """A schema cannot be read or used."""


class RecipeError(WorkbenchError, ValueError):
    """A recipe, or one of its rules, checks, options or templates, cannot be read or used."""


class InputError(WorkbenchError, ValueError):
    """A reply file, log, input table or argument cannot be read or used."""


class HistoryError(WorkbenchError):
    """The history cannot be opened, read or written."""


class DocumentError(InputError):
    """One file cannot be read: it is missing, damaged, encrypted or too large. Other inputs can still run."""

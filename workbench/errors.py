"""Exceptions. A bad reply is an outcome; these mean misuse or broken infrastructure."""


class WorkbenchError(Exception):
    """The base of every deliberate error. Its message names the cause and the remedy."""


class SchemaError(WorkbenchError, ValueError):
    """A schema cannot be read or used."""


class RecipeError(WorkbenchError, ValueError):
    """A recipe, or one of its rules, checks, options or templates, cannot be read or used."""


class InputError(WorkbenchError, ValueError):
    """A reply file, log, input table or argument cannot be read or used."""


class HistoryError(WorkbenchError):
    """The history cannot be opened, read or written."""

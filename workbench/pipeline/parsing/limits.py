"""Size limits that keep any one reply from using much time or memory."""

from time import perf_counter

from workbench.pipeline.records import Problem

MAX_CHARACTERS = 2 * 1024 * 1024
MAX_DEPTH = 200
MAX_STEPS = 500_000  # One for each token or repair. Valid JSON is parsed at once and uses none.
MAX_CANDIDATES = 500
MAX_YAML_CHARACTERS = 100_000
MAX_GUESS_CHARACTERS = 4_000  # json-repair is quadratic on some texts: 7 s at 10 KB.

_SMALLER = "Ask for a smaller answer, or split the task."

TOO_LONG = Problem(
    cause="limit",
    message=f"The reply is over the limit of 2 MB ({MAX_CHARACTERS:,} characters).",
    remedy=_SMALLER,
)
TOO_DEEP = Problem(
    cause="limit",
    message=f"The reply is nested deeper than the limit of {MAX_DEPTH} levels.",
    remedy="Ask for a flatter structure.",
)
TOO_BROKEN = Problem(
    cause="limit",
    message=f"Repairing the reply would take more than the limit of {MAX_STEPS:,} steps.",
    remedy=_SMALLER,
)
TOO_MANY = Problem(
    cause="limit",
    message=f"The reply holds more separate values than the limit of {MAX_CANDIDATES}.",
    remedy="Reply with one JSON value only.",
)


class OverLimitError(Exception):
    """Stops all work on a reply. `Pipeline.repair` catches it and returns a rejected trace."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem


class Budget:
    """The steps left for one reply, and the time spent in each stage."""

    __slots__ = ("_last", "left", "seconds")

    def __init__(self, started: float = 0.0) -> None:
        self.left = MAX_STEPS
        self.seconds: dict[str, float] = {}
        self._last = started

    def lap(self, stage: str) -> None:
        """Add the time since the previous call to a stage's total."""
        now = perf_counter()
        self.seconds[stage] = self.seconds.get(stage, 0.0) + now - self._last
        self._last = now

    def spend(self, steps: int = 1) -> None:
        self.left -= steps
        if self.left < 0:
            raise OverLimitError(TOO_BROKEN)

"""What has come of a request so far, for the record of one that is cut short."""

from time import perf_counter

from workbench.core.messages import Event, OnEvent, Reply
from workbench.endpoints.demo import DEMO


class Flight:
    """Follows one request's events, and passes them on."""

    def __init__(self, model: str, emit: OnEvent) -> None:
        self.is_out = False  # With the model, as opposed to held by a limit or a backoff.
        self.was_heard = False  # The model has begun to write.
        self._model, self._emit = model, emit
        self._pieces: list[str] = []
        self._is_taken_back = False
        self._began = self._last = perf_counter()
        self._waited = 0.0

    def see(self, event: Event) -> None:
        self._tick()
        self.is_out = event.kind not in ("waiting", "loading")
        self.was_heard |= event.kind in ("text", "reasoning", "lookup")
        if event.kind == "restart":
            self._is_taken_back = True  # A broken stream ends so too, and its text is all that there is.
        elif event.kind == "text":
            if self._is_taken_back:
                self._pieces, self._is_taken_back = [], False
            self._pieces.append(event.text)
        self._emit(event)

    def so_far(self) -> Reply:
        """Its usage is unknown: an endpoint reports that last."""
        self._tick()
        return Reply(
            text="".join(self._pieces),
            finish_reason=None,
            model=self._model,
            seconds=max(self._last - self._began - self._waited, 0.0),
            waited=self._waited,
            scripted=self._model == DEMO,
        )

    def _tick(self) -> None:
        now = perf_counter()
        self._waited += 0.0 if self.is_out else now - self._last
        self._last = now

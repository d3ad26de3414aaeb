"""Track a request as it streams, so that an interrupted reply can still be recorded."""

from time import perf_counter

from workbench.core.messages import Event, OnEvent, Reply
from workbench.endpoints.demo import DEMO


class RequestProgress:
    """Watches one request's events, and passes them on."""

    def __init__(self, model: str, emit: OnEvent) -> None:
        self.is_sent = False  # False while the request waits for a rate limit, a backoff or a local model.
        self.has_output = False
        self.requests = 0  # How many the server received. The demo and local models report none.
        self._model, self._emit = model, emit
        self._pieces: list[str] = []
        self._discard_on_next_text = False
        self._started = self._last_event = perf_counter()
        self._waited = 0.0

    @property
    def resends(self) -> int:
        return max(self.requests - 1, 0)

    def on_event(self, event: Event) -> None:
        if event.kind == "sent":
            self.requests += 1
            return
        self._update_times()
        self.is_sent = event.kind not in ("waiting", "loading")
        self.has_output |= event.kind in ("text", "reasoning", "lookup")
        if event.kind == "restart":
            # Keep the old text until new text arrives. If none does, it is all that we received.
            self._discard_on_next_text = True
        elif event.kind == "text":
            if self._discard_on_next_text:
                self._pieces, self._discard_on_next_text = [], False
            self._pieces.append(event.text)
        self._emit(event)

    def partial_reply(self) -> Reply:
        """The reply so far. It has no token counts, because endpoints send those last."""
        self._update_times()
        return Reply(
            text="".join(self._pieces),
            finish_reason=None,
            model=self._model,
            seconds=max(self._last_event - self._started - self._waited, 0.0),
            waited=self._waited,
            resends=self.resends,
            scripted=self._model == DEMO,
        )

    def _update_times(self) -> None:
        now = perf_counter()
        self._waited += 0.0 if self.is_sent else now - self._last_event
        self._last_event = now

"""Decides whether to resend a failed request, and how long to wait first."""

from asyncio import sleep
from collections.abc import Callable

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_after_attempt, wait_exponential

from workbench.core.messages import Event, OnEvent
from workbench.endpoints.presets import Endpoint
from workbench.providers.errors import ApiError

MAX_RETRY_AFTER = 120.0  # Seconds. If the server asks for a longer wait, report the error instead.

_CAUSES = {"unreachable": "The server cannot be reached", "incomplete": "The reply was interrupted"}
_DOUBLING = wait_exponential(multiplier=1, max=10)


def resending(endpoint: Endpoint, emit: OnEvent, has_budget: Callable[[], bool]) -> AsyncRetrying:
    def announce(state: RetryCallState) -> None:
        failure = _last_error(state)
        cause = f"HTTP {failure.status}" if failure.status else _CAUSES.get(failure.kind, "The server failed")
        again = (
            f"sending again in {state.upcoming_sleep:.3g} s ({state.attempt_number} of {endpoint.resends})"
        )
        emit(Event(kind="waiting", text=f"{cause}; {again}."))

    return AsyncRetrying(
        retry=retry_if_exception(lambda error: _worth_resending(error) and has_budget()),
        wait=lambda state: max(_DOUBLING(state), _last_error(state).retry_after or 0),
        stop=stop_after_attempt(endpoint.resends + 1),
        before_sleep=announce,
        sleep=sleep,
        reraise=True,
    )


def _worth_resending(error: BaseException) -> bool:
    return isinstance(error, ApiError) and error.is_temporary and (error.retry_after or 0) <= MAX_RETRY_AFTER


def _last_error(state: RetryCallState) -> ApiError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, ApiError)
    return error

"""Ignore the timers of a page that the user has just left.

A fragment that polls can fire once more before the browser hears of the new page. Streamlit then runs it as
a request for the old page, which undoes the click or leaves the window blank.
"""

from weakref import WeakKeyDictionary

from streamlit.proto.ClientState_pb2 import ClientState
from streamlit.runtime.app_session import AppSession

_request_rerun = AppSession.request_rerun
_page_left: WeakKeyDictionary[AppSession, str | None] = WeakKeyDictionary()


def ignore_stale_timers() -> None:
    AppSession.request_rerun = _request_unless_stale  # type: ignore[method-assign]


def _request_unless_stale(self: AppSession, client_state: ClientState | None) -> None:
    if client_state is not None:
        wanted, current = client_state.page_script_hash, self._client_state.page_script_hash
        if not client_state.is_auto_rerun:
            _page_left[self] = current if wanted and current and wanted != current else None
        elif wanted == _page_left.get(self):
            return
    _request_rerun(self, client_state)

"""Drive the app's pages through Streamlit's `AppTest`: in this process, with no browser.

`Tab` finds controls by their visible label, and sends what the browser would send for the controls that
`AppTest` cannot operate: code editors, pickers, tabs, popovers and downloads. Any exception on a page fails
the test.
"""

import html
import json
import re
import time
from pathlib import Path
from unittest.mock import patch
from uuid import uuid4

import pytest
import streamlit as st
from streamlit.components.v2.bidi_component.main import _make_trigger_id
from streamlit.proto.WidgetStates_pb2 import WidgetState
from streamlit.runtime.media_file_manager import MediaFileManager
from streamlit.testing.v1 import AppTest
from streamlit.testing.v1.element_tree import Widget, _interaction_fragment_id, _submitted_form_ids
from streamlit.util import calc_hash

from workbench.ui.components import session

APP = Path(__file__).parents[2] / "app.py"
_INLINE_TAG = re.compile(r"</?(b|i|span|code|ins|del|mark)\b[^>]*>")


def _label(text):
    """A label as the user sees it, without the escapes that keep it from being read as Markdown."""
    return re.sub(r"\\(.)\u2060?", r"\1", text)


def text_of(markup):
    markup = re.sub(r"<(style|script)\b.*?</\1>", "", markup, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", _INLINE_TAG.sub("", markup))).split())


class Tab:
    """One browser tab. The Playground is the page with the empty name."""

    def __init__(self, page="", tab_id=None):
        self.app, self.page = AppTest.from_file(APP, default_timeout=60), page
        self.toasts = []
        self._states, self._files = {}, {}
        if tab_id:
            self.app.query_params["tab"] = tab_id
        self.go(page)

    @property
    def workspace(self):
        return self.app.session_state["_tab"].workspace

    def go(self, page):
        self.page, self._states = page, {}
        self.app._page_hash = calc_hash(page or "playground")  # `switch_page` takes only files.
        return self.rerun()

    def copy(self):
        """A second tab, opened on this tab's URL."""
        return Tab(self.page, self.app.query_params["tab"])

    def reload(self):
        del session._sessions[self.app.query_params["tab"]]  # The browser has disconnected.
        self.__init__(self.page, self.app.query_params["tab"])
        return self

    def rerun(self, *changes):
        """`changes` are the widget states that the user has just changed."""
        tree = self.app._tree
        states, fragment = None, ""
        if tree._runner and tree.children and not self.app._page_hash:
            states = tree.get_widget_states()
            states.widgets.extend([*self._states.values(), *changes])
            fragment = _interaction_fragment_id(tree, _submitted_form_ids(tree)) or self._fragment_of(changes)
        with self._recording("add"), self._recording("add_deferred"):
            self.app._run(states, fragment_id=fragment)
        assert not self.app.exception, "\n".join(
            [*self.app.exception[0].stack_trace, self.app.exception[0].value]
        )
        if not fragment:  # The browser forgets the state of a widget that is no longer drawn.
            drawn = b"".join(message.SerializeToString() for message in self.app._last_run_msgs)
            self._states = {id: state for id, state in self._states.items() if id.encode() in drawn}
        self.toasts += [_label(toast.value) for toast in self.app.toast]
        return self

    def _fragment_of(self, changes):
        """The dialog or fragment that holds a changed widget. The browser would rerun only that."""
        for delta in (message.delta for message in self.app._last_run_msgs if message.delta.fragment_id):
            if any(change.id.encode() in delta.SerializeToString() for change in changes):
                return delta.fragment_id
        return ""

    def _recording(self, method):
        original = getattr(MediaFileManager, method)

        def record(manager, data, *args, **kwargs):
            self._files[name := original(manager, data, *args, **kwargs)] = data
            return name

        return patch.object(MediaFileManager, method, record)

    def until(self, condition, seconds=30):
        """Rerun, as a polling fragment would, until `condition()` is true."""
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, self.text
            time.sleep(0.1)
            self.rerun()

    @property
    def html(self):
        return "".join(element.value for element in self.app.get("html"))

    @property
    def text(self):
        """The page's text, closed folds included, with white space collapsed. Editors' text is left out."""
        return text_of(self.html)

    def text_beside(self, css_class):
        """The text of the first `st.html` element that uses this class."""
        return text_of(
            next(each.value for each in self.app.get("html") if f'class="{css_class}' in each.value)
        )

    @property
    def alerts(self):
        """The text of each error message."""
        return [text_of(found) for found in re.findall(r'role="alert".*?>(.*?)</div>', self.html)]

    def widgets(self, label, kinds=None):
        """The widgets with exactly this label or, if there is none, those whose label contains it."""
        found = [
            node
            for node in self.app._tree
            if isinstance(node, Widget)
            and node.type != "pagination"
            and label in _label(node.label)
            and (not kinds or node.type in kinds)
        ]
        return [node for node in found if _label(node.label) == label] or found

    def widget(self, label, kinds=None):
        found = self.widgets(label, kinds)
        assert found, f"Nothing is labelled {label!r}."
        return found[0]

    def click(self, label, item=None):
        """Press a button, or choose the `item` of a menu button."""
        button = self.widget(label, ("button", "menu_button"))
        assert not button.disabled, f"{label!r} is disabled."
        if item is None:
            button.click()
        else:
            button.click_index(next(n for n, option in enumerate(button.options) if item in _label(option)))
        return self.rerun()

    def set(self, label, value):
        """Enter text or a number, tick a box, or choose the option whose label contains `value`."""
        kinds = ("text_input", "number_input", "checkbox", "toggle", "selectbox", "radio", "button_group")
        widget = self.widget(label, (*kinds, "multiselect"))
        if widget.type in ("selectbox", "radio"):
            matches = [option for option in widget.options if value in option]
            is_typed = widget.type == "selectbox" and widget.proto.accept_new_options and not matches
            shown = value if value in matches or is_typed else matches[0]
            states = WidgetState(id=widget.id, string_value=shown)
            return self.rerun(states)
        widget.set_value(value)
        return self.rerun()

    def open(self, label, is_open=True):
        """Open the tab, popover or expander whose label contains `label`."""
        for node in self.app._tree:
            if node.type == "tab_container":
                if names := [tab.label for tab in node.children.values() if label in tab.label]:
                    name = label if label in names else names[0]
                    return self._send(WidgetState(id=node.proto.tab_container.id, string_value=name))
            elif node.type in ("popover", "expander"):
                proto = node.proto.popover if node.type == "popover" else node.proto
                if label in _label(proto.label):
                    return self._send(WidgetState(id=proto.id, bool_value=is_open))
        raise AssertionError(f"No tab, popover or expander is labelled {label!r}.")

    def _send(self, state):
        if not state.id:  # A tab or popover with no id is always drawn, so there is nothing to send.
            return self
        self._states[state.id] = state
        return self.rerun(state)

    def component(self, label):
        """The id and data of the code editor, picker or copy button with this label."""
        for node in self.app.get("bidi_component"):
            if (data := json.loads(node.proto.json or node.proto.mixed.json)).get("label") == label:
                return node.proto.id, data
        raise AssertionError(f"No component is labelled {label!r}.")

    def editor(self, label):
        return self.component(label)[1]["text"]

    def write(self, label, text):
        """Replace the text of a code editor."""
        widget_id, data = self.component(label)
        edit = {"id": uuid4().hex, "text": text, "session": data["session"], "fileLoads": data["fileLoads"]}
        return self._send(WidgetState(id=widget_id, json_value=json.dumps({"edit": edit})))

    def trigger(self, label, event, value):
        """Send an event from a component, as in `trigger("Runs", "pick", run.id)`."""
        payload = json.dumps([{"event": event, "value": value}])
        return self.rerun(
            WidgetState(id=_make_trigger_id(self.component(label)[0], "events"), json_trigger_value=payload)
        )

    def upload(self, label, content, name="upload.txt"):
        self.widget(label, ("file_uploader",)).set_value((name, content, "application/octet-stream"))
        return self.rerun()

    def download(self, label):
        proto = self.widget(label, ("download_button",)).proto
        content = self._files[proto.deferred_file_id or proto.url]
        content = content() if callable(content) else content
        return content.encode() if isinstance(content, str) else content


@pytest.fixture
def open_tab(new_user, monkeypatch):
    """`open_tab("inspect")` opens a new tab on that page, with `grading`, whose script has every outcome."""
    monkeypatch.setattr("workbench.ui.workspace.workspace.FIRST_RECIPE", "grading")
    return new_user


@pytest.fixture
def new_user():
    """Like `open_tab`, but the tab holds what a new user sees. It uses the test's own data folder."""
    st.cache_resource.clear()
    return Tab

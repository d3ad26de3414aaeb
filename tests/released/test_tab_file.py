"""A tab file from the first release brings its unsaved edits back in the app."""

from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest
from streamlit.util import calc_hash

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("released")]

APP = Path(__file__).parents[2] / "app.py"
EDITS = {
    "playground": [
        "Edited instructions, not saved yet.",
        "half_typed",
        "An input typed by hand.",
        "my-model",
        "My next experiment",
        "variant-model",
    ],
    "inspect": ["pasted_reply", "TypedSchema"],
    "history": ["retried by field"],
}


@pytest.mark.parametrize("page", EDITS)
def test_the_edits_are_on_the_page(page):
    app = AppTest.from_file(APP, default_timeout=60)
    app.query_params["tab"] = "0123456789ab"
    app._page_hash = calc_hash(page)  # `switch_page` takes only pages that are files.
    app.run()
    assert not app.exception
    sent_to_browser = "".join(str(getattr(element, "proto", "")) for element in app.main)
    assert [edit for edit in EDITS[page] if edit not in sent_to_browser] == []

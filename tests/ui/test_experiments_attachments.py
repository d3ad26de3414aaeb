import base64

import pytest

from tests.support.attachments import PNG
from tests.support.experiments_page import design, finish
from tests.support.playground_page import SCORE

pytestmark = pytest.mark.slow

__all__ = ["design"]


def test_an_uploaded_tables_files_are_asked_for_and_sent(design, server):
    tab = design([], recipe=SCORE.replace("prompt:\n", "prompt:\n  attachments: [photo]\n"))
    tab.set("Inputs", "From a file").upload("table of inputs", b"input,photo\nWhat?,scans/a.png\n", "in.csv")
    assert "'scans/a.png', but that file is not attached" in tab.alerts[0]
    assert tab.widget("Start").disabled
    finish(tab.upload("images and PDFs", PNG, "a.png"))
    urls = [sent["messages"][-1]["content"][0]["image_url"]["url"] for sent in server.requests]
    assert urls == [f"data:image/png;base64,{base64.b64encode(PNG).decode()}"] * 2

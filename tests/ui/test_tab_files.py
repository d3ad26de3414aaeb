import os
from pathlib import Path

import pytest

from workbench.errors import InputError
from workbench.paths import home
from workbench.ui.tab_files import read_tab, write_tab

ID = "0123456789ab"


def store(content):
    (home() / "tabs").mkdir(parents=True)
    (home() / "tabs" / f"{ID}.json").write_bytes(content)


def test_a_version_1_file_opens():
    store((Path(__file__).parent / "fixtures" / "tab-1.json").read_bytes())
    assert read_tab(ID) == {"inspect.reply": "{'a': \"좋\"}", "working": {"format": 1, "name": "mine"}}


def test_any_text_comes_back():
    write_tab(ID, {"reply": "\ud800\x00\r\n👍"})
    assert read_tab(ID) == {"reply": "\ud800\x00\r\n👍"}


@pytest.mark.parametrize("tab_id", ["", "ffffffffffff", f"../tabs/{ID}"])
def test_a_url_names_only_a_saved_tab(tab_id):
    write_tab(ID, {"reply": "x"})
    assert read_tab(tab_id) == {}


@pytest.mark.parametrize(
    ("content", "remedy"),
    [
        pytest.param(b'{"format": 1, "dra', "starts afresh", id="damaged"),
        pytest.param(b'{"format": 2, "drafts": {}}', "Upgrade", id="newer"),
    ],
)
def test_an_unreadable_file_is_reported(content, remedy):
    store(content)
    with pytest.raises(InputError, match=remedy):
        read_tab(ID)


def test_the_oldest_files_go():
    for number in range(201):
        write_tab(f"{number:012x}", {"n": number})
        os.utime(home() / "tabs" / f"{number:012x}.json", (number, number))
    assert (read_tab(f"{0:012x}"), read_tab(f"{1:012x}")) == ({}, {"n": 1})

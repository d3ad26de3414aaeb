from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.settings import save_endpoints, write_settings
from workbench.endpoints.presets import PRESETS, Endpoint
from workbench.endpoints.settings import known_endpoints
from workbench.errors import InputError

VERSION_1 = Path(__file__).with_name("endpoints-v1.yaml").read_text()
KEY = "gsk_Zq81mTx0Lw52Rb77Yd"


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(VERSION_1.encode(), id="clean"),
        pytest.param(VERSION_1.replace("\n", "\r\n\r\n").encode("utf-8-sig"), id="bom-crlf-blank-lines"),
        pytest.param(VERSION_1.encode("utf-16"), id="utf-16"),
    ],
)
def test_a_version_1_file_opens(saved):
    write_settings(saved)
    known = known_endpoints()
    azure = known["azure"]
    assert (azure.base_url, azure.key_variable) == (
        "https://team.openai.azure.com/openai/v1",
        "AZURE_OPENAI_API_KEY",
    )
    assert known["gpu-box"] == Endpoint(
        name="gpu-box",
        base_url="http://gpu.example.test:8000/v1",
        family="vllm",
        key_variable="GPU_BOX_API_KEY",
        needs_key=True,
        api="responses",
        token_parameter="max_completion_tokens",
        json_mode="none",
        strict=False,
        tool_choice="required",
        stream=False,
        deadline=30,
        resends=0,
    )


def test_an_entry_named_after_a_preset_changes_only_what_it_gives():
    save_endpoints([{"name": "ollama", "deadline": 5}])
    assert known_endpoints()["ollama"] == replace(PRESETS["ollama"], deadline=5)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        pytest.param([{"name": "groq", "key_variable": KEY}], "not the key", id="key-for-its-variable"),
        pytest.param([{"name": "groq", "api_key": KEY}], "api_key: Unknown setting", id="key-as-a-setting"),
        pytest.param(
            [{"name": "a", "base_url": f"http://a.test?key={KEY}"}], "query", id="key-in-the-address"
        ),
        pytest.param([{"name": "a"}], "no address", id="no-address"),
        pytest.param([{"name": "a", "like": "gork"}], "Choose one of openai", id="unknown-preset"),
        pytest.param([{"name": "local"}], "not demo or local", id="reserved-name"),
        pytest.param([{"name": "groq"}, {"name": "groq"}], "Rename one", id="twice"),
    ],
)
def test_unsound_entries_are_refused_unquoted(entries, message):
    save_endpoints(entries)
    with pytest.raises(InputError, match=message) as raised:
        known_endpoints()
    assert KEY not in str(raised.value)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        pytest.param(b"format: 2\nnew: thing", "Upgrade the workbench", id="later-format"),
        pytest.param(b"format: 1\nendpoints: [", "[Ll]ine 2", id="broken-yaml"),
        pytest.param(b"format: 1\nendpoints: {name: a}", "Write a list", id="not-a-list"),
        pytest.param("name: Győr".encode("cp1250"), "UTF-8", id="unclear-encoding"),
    ],
)
def test_an_unreadable_file_is_explained(data, message):
    write_settings(data)
    with pytest.raises(InputError, match=f"endpoints.yaml.*{message}"):
        known_endpoints()

"""What can be shown of the in-process model without torch. tests/live runs it for real."""

import pytest

from tests.support.asking import LOOKUP, request
from workbench.core.messages import EndpointError
from workbench.endpoints.connect import connect, preview
from workbench.endpoints.hub import check_config, choose_files


def test_without_the_extra_the_remedy_is_given(monkeypatch):
    monkeypatch.setattr("workbench.endpoints.local.find_spec", lambda _: None)
    with pytest.raises(EndpointError, match="--extra local"):
        connect("local/HuggingFaceTB/SmolLM2-360M-Instruct")


@pytest.mark.parametrize(
    "name", ["", "gpt2", "/srv/model", "../model", "./model", "~/model", "a/b/c", "a/b\n"]
)
def test_only_a_hub_id_is_taken(name):
    with pytest.raises(EndpointError, match="Write local/OWNER/NAME"):
        connect(f"local/{name}")


def test_only_weights_and_vocabulary_are_fetched():
    wanted = ["config.json", "model-00001-of-00002.safetensors", "tokenizer.json"]
    others = ["modeling.py", "pytorch_model.bin", "adapter_config.json", "custom_generate/generate.py"]
    assert list(choose_files("a/b", [*wanted, *others], len)) == wanted


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        pytest.param({"config.json": 1, "pytorch_model.bin": 1}, "safetensors", id="pickled-weights"),
        pytest.param({"config.json": 1, "model.safetensors": 140 * 10**9}, "140.0 GB", id="too-large"),
    ],
)
def test_a_model_is_refused_before_its_download(sizes, message):
    with pytest.raises(EndpointError, match=message):
        choose_files("a/b", sizes, sizes.get)


@pytest.mark.parametrize(
    "config",
    [
        pytest.param({"_attn_implementation_internal": "someone/kernel"}, id="attention-kernel"),
        pytest.param({"text_config": {"experts_implementation": {"": "someone/kernel"}}}, id="nested"),
        pytest.param({"quantization_config": {"quant_method": "mxfp4"}}, id="quantized"),
    ],
)
def test_a_configuration_that_fetches_code_is_refused(config):
    check_config("a/b", {"attn_implementation": "eager", "_name_or_path": "a/b"})
    with pytest.raises(EndpointError, match="load code"):
        check_config("a/b", config)


def test_what_it_cannot_do_is_said():
    mode, tools = preview("local/a/b", request(mode="strict", tools=(LOOKUP,))).notes
    assert "no strict mode" in mode
    assert "look-ups were left out" in tools

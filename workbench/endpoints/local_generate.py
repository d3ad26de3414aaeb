"""Loads a model with transformers and generates one reply. Runs only on the local model's thread."""

from collections.abc import Mapping
from time import perf_counter
from typing import Any

import torch
import transformers

from workbench.core.messages import ContextOverflowError, EndpointError, Event, Reply
from workbench.core.values import shorten
from workbench.endpoints.hub import OnProgress, download

# Only these generation settings are kept, because others can make transformers download code.
_SAFE_SETTINGS = ("eos_token_id", "do_sample", "temperature", "top_k", "top_p", "repetition_penalty")

_loaded: dict[str, tuple[Any, Any]] = {}  # The last model used, with its tokenizer.


def generate(name: str, body: Mapping[str, Any], report: OnProgress) -> Reply:
    try:
        return _generate(name, *_load(body["model"], report), body, report)
    except EndpointError:
        raise
    except Exception as error:  # The Hub, the tokenizer, the template and torch raise unrelated exceptions.
        cause = shorten(" ".join(str(error).split()), 300).rstrip(".")
        raise EndpointError(
            f"{name} cannot be run: {cause}. It must be a chat model that needs no code of its own; "
            "check the connection, disk and memory too."
        ) from error


def _load(repo: str, report: OnProgress) -> tuple[Any, Any]:
    if repo not in _loaded:
        _loaded.clear()
        folder = download(repo, report)
        report(Event(kind="loading", text=f"Loading {repo}."))
        transformers.utils.logging.disable_progress_bar()
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        if not tokenizer.chat_template:
            raise EndpointError(f"{repo} has no chat template. Choose an instruct or chat model.")
        # Weights are published as 16-bit floats, but most CPUs compute much faster with 32-bit ones.
        model = transformers.AutoModelForCausalLM.from_pretrained(
            folder, trust_remote_code=False, use_safetensors=True, dtype=torch.float32
        )
        published = model.generation_config.to_diff_dict()
        settings = {key: published[key] for key in _SAFE_SETTINGS if key in published}
        model.generation_config = transformers.GenerationConfig(**settings)
        _loaded[repo] = model, tokenizer
    return _loaded[repo]


def _generate(name: str, model: Any, tokenizer: Any, body: Mapping[str, Any], report: OnProgress) -> Reply:
    class Streamer(transformers.TextStreamer):  # type: ignore[misc]
        def on_finalized_text(self, text: str, stream_end: bool = False) -> None:
            report(Event(kind="text", text=text) if text else None)

    report(Event(kind="restart"))
    began = perf_counter()
    prompt = tokenizer.apply_chat_template(
        body["messages"], add_generation_prompt=True, return_dict=True, return_tensors="pt"
    )
    length = prompt["input_ids"].shape[1]
    context = getattr(model.config, "max_position_embeddings", length + body["max_tokens"])
    if length >= context:
        message = f"The prompt has {length:,} tokens, but {name} takes {context:,}. Shorten it."
        raise ContextOverflowError(message, context_tokens=context)
    published = model.generation_config.eos_token_id
    ends = {*(published if isinstance(published, list) else [published]), tokenizer.eos_token_id} - {None}
    sampling: dict[str, Any] = {}
    if (temperature := body["temperature"]) is not None:
        sampling = (
            {"do_sample": True, "temperature": float(temperature)} if temperature else {"do_sample": False}
        )
    decoding = {"skip_special_tokens": True, "clean_up_tokenization_spaces": False}
    output = model.generate(
        input_ids=prompt["input_ids"],
        attention_mask=prompt["attention_mask"],
        max_new_tokens=min(body["max_tokens"], context - length),
        eos_token_id=list(ends),
        pad_token_id=min(ends),
        streamer=Streamer(tokenizer, skip_prompt=True, **decoding),
        **sampling,
    )
    tokens = output[0, length:].tolist()
    return Reply(
        text=tokenizer.decode(tokens, **decoding),
        finish_reason="stop" if tokens[-1] in ends else "length",
        model=name,
        prompt_tokens=length,
        completion_tokens=len(tokens),
        seconds=perf_counter() - began,
    )

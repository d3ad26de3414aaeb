"""Downloads a model's weights and vocabulary from the Hugging Face Hub, but never code."""

import io
import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeAlias

from workbench.core.messages import EndpointError, Event
from workbench.core.values import Json, dump, walk

OnProgress: TypeAlias = Callable[[Event | None], None]

MAX_BYTES = 4_000_000_000  # About two billion parameters. Loaded as 32-bit floats, they need twice this.

_WEIGHTS = re.compile(r"model(-\d+-of-\d+)?\.safetensors")
_OTHER_FILES = frozenset(
    {
        "added_tokens.json",
        "chat_template.jinja",
        "config.json",
        "generation_config.json",
        "merges.txt",
        "model.safetensors.index.json",
        "special_tokens_map.json",
        "tokenizer.json",
        "tokenizer.model",
        "tokenizer_config.json",
        "vocab.json",
    }
)


def choose_files(repo: str, names: Iterable[str], size_of: Callable[[str], int]) -> dict[str, int]:
    """The files to fetch, with their sizes."""
    chosen = {name: size_of(name) for name in names if name in _OTHER_FILES or _WEIGHTS.fullmatch(name)}
    if "config.json" not in chosen or not any(map(_WEIGHTS.fullmatch, chosen)):
        raise EndpointError(
            f"{repo} has no safetensors weights. Other formats are not loaded, as they can contain code. "
            "Choose another model, or serve this one with Ollama or llama.cpp."
        )
    if (total := sum(chosen.values())) > MAX_BYTES:
        raise EndpointError(
            f"{repo} is {total / 1e9:.1f} GB, over the {MAX_BYTES / 1e9:.0f} GB limit for a local/ model. "
            "Choose a smaller one, or serve this one with Ollama or vLLM."
        )
    return chosen


def check_config(repo: str, config: Json) -> None:
    """Refuse settings that make transformers download and run kernel code from the Hub."""
    for location, value in walk(config):
        key = str(location[-1]) if location else ""
        if (key == "quantization_config" and value) or ("implementation" in key and "/" in dump(value)):
            raise EndpointError(
                f"{repo} sets {key}, which can load code from elsewhere. Choose a plain, unquantized model."
            )


def download(repo: str, report: OnProgress) -> Path:
    """Return the model's folder in the cache. An earlier download is used if the Hub is unreachable."""
    import httpx2
    from huggingface_hub import errors, hf_hub_download, model_info, try_to_load_from_cache
    from tqdm import tqdm

    try:
        info = model_info(repo, timeout=15)
    except (httpx2.HTTPError, OSError) as error:
        if isinstance(cached := try_to_load_from_cache(repo, "config.json"), str):
            return _checked(repo, Path(cached).parent)
        if isinstance(error, errors.HfHubHTTPError) and error.response.status_code in (401, 403, 404):
            raise EndpointError(
                f"The Hugging Face Hub has no {repo}. Check the name; a private model needs HF_TOKEN."
            ) from None
        raise EndpointError(
            f"{repo} is not downloaded, and the Hugging Face Hub cannot be reached. Check the connection.",
            down=True,
        ) from None
    # Request each file's size separately, because mirrors leave sizes out of the listing.
    names = (file.rfilename for file in info.siblings or ())
    files = choose_files(repo, names, lambda name: hf_hub_download(repo, name, dry_run=True).file_size)
    total, done, shown = sum(files.values()), 0, -1

    class Progress(tqdm):  # type: ignore[type-arg]
        def __init__(self, **options: Any) -> None:
            super().__init__(initial=options.get("initial", 0), file=io.StringIO(), disable=False)

        def update(self, n: float | None = 1) -> None:
            nonlocal shown
            self.n += n or 0
            percent = min(int(100 * (done + self.n) / total), 100)
            text = f"Downloading {repo}: {percent}% of {total / 1e6:,.0f} MB."
            report(Event(kind="loading", text=text) if percent > shown else None)
            shown = max(shown, percent)

    # Fetch the configuration first, so that a refused model's weights are never downloaded.
    for name in sorted(files, key=lambda name: (name != "config.json", files[name])):
        path = Path(hf_hub_download(repo, name, tqdm_class=Progress))
        if name == "config.json":
            _checked(repo, path.parent)
        done += files[name]
    return path.parent


def _checked(repo: str, folder: Path) -> Path:
    check_config(repo, json.loads((folder / "config.json").read_bytes()))
    return folder

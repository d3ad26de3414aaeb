"""Reads the user's endpoints from endpoints.yaml, which names a key's variable but never holds a key."""

import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from workbench.core.messages import Api, TokenParameter
from workbench.core.values import json_path
from workbench.endpoints.presets import PRESETS, Endpoint, JsonMode, ToolChoice
from workbench.errors import InputError
from workbench.paths import home
from workbench.text import read_text

FORMAT = 1

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")  # In a header's value: ${NAME}.
_SECRET_HEADER = re.compile(r"auth|key|token|secret|password|cookie|credential|signature", re.IGNORECASE)
_SECRET_VALUE = re.compile(r"^(bearer|basic) |\b(sk|pk|gsk)[-_]\w", re.IGNORECASE)
_TRANSPORT_HEADERS = ("host", "content-length", "content-type", "transfer-encoding", "connection")


@lru_cache(maxsize=64)
def clean_url(text: str) -> str:
    """Normalise a base URL. Errors never quote it, because a key may have been pasted here by mistake."""
    from httpx2 import URL, InvalidURL

    try:
        parts = urlsplit(text.strip())
        usable = parts.scheme in ("http", "https") and parts.port != 0 and bool(URL(text.strip()).host)
    except (ValueError, InvalidURL):
        usable = False
    if not usable or " " in text.strip():
        raise InputError("The base URL is not a web address. Write it like http://localhost:11434/v1.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise InputError("The base URL contains a password, query or fragment. Give only the address.")
    path = re.sub(r"/(chat/completions|responses|messages)$", "", parts.path.rstrip("/"))
    return f"{parts.scheme}://{parts.netloc.lower()}{path}"


class OwnEndpoint(BaseModel):
    """One entry of the file. Unset fields come from the preset named in `like`, or of the same name."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", hide_input_in_errors=True, coerce_numbers_to_str=True
    )

    name: str
    base_url: str | None = None
    key_variable: str | None = None
    like: str | None = None
    api: Api | None = None
    token_parameter: TokenParameter | None = None
    json_mode: JsonMode | None = None
    strict: bool | None = None
    tool_choice: ToolChoice | None = None
    stream: bool | None = None
    deadline: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    resends: int | None = Field(default=None, ge=0, le=20)
    requests_per_minute: int | None = Field(default=None, ge=1)
    tokens_per_minute: int | None = Field(default=None, ge=1)
    headers: dict[str, str] = {}

    @field_validator("name")
    @classmethod
    def _plain_name(cls, name: str) -> str:
        if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,39}", name) or name in ("demo", "local"):
            raise ValueError("Use up to 40 lowercase letters, digits and dashes, but not demo or local.")
        return name

    @field_validator("base_url")
    @classmethod
    def _address(cls, text: str | None) -> str | None:
        return text if text is None else clean_url(text)

    @field_validator("key_variable")
    @classmethod
    def _not_a_key(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
            raise ValueError("Give the name of an environment variable, such as TEAM_API_KEY, not the key.")
        return name

    @field_validator("headers")
    @classmethod
    def _sendable_and_not_secret(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) or name.lower() in _TRANSPORT_HEADERS:
                raise ValueError(f"Use names such as X-Team, and none of {', '.join(_TRANSPORT_HEADERS)}.")
            if not (value.isascii() and value.isprintable()):
                raise ValueError(f"The value of {name} must be one line of ASCII text.")
            if (_SECRET_HEADER.search(name) or _SECRET_VALUE.search(value)) and not VARIABLE.search(value):
                raise ValueError(
                    f"{name} looks like a secret, which this file must not hold. "
                    "Put it in an environment variable, and write ${VARIABLE_NAME} here."
                )
        return {name: value.strip() for name, value in headers.items()}

    @field_validator("like")
    @classmethod
    def _known_preset(cls, name: str | None) -> str | None:
        if name is not None and name not in PRESETS:
            raise ValueError(f"Choose one of {', '.join(PRESETS)}.")
        return name

    def endpoint(self) -> Endpoint:
        base = PRESETS.get(self.like or self.name) or Endpoint(name=self.name, base_url=None)
        # A preset's key is sent only to the preset's address. Azure has no fixed address, so its
        # key goes to the entry named azure.
        moved = self.base_url not in (None, base.base_url) if base.base_url else self.name != base.name
        if moved:
            base = replace(base, key_variable=None, needs_key=False)
        if self.api:
            base = replace(base, cache_api=None)
        given: dict[str, Any] = self.model_dump(exclude_none=True, exclude={"like"}) | {
            "headers": tuple(self.headers.items())
        }
        return replace(base, **given, needs_key=base.needs_key or self.key_variable is not None)


class _SettingsFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal[1]
    endpoints: tuple[OwnEndpoint, ...] = ()


def settings_path() -> Path:
    return _settings_in(home())


@lru_cache(maxsize=1)
def _settings_in(folder: Path) -> Path:
    """Cached, because every run looks for the file."""
    return folder / "endpoints.yaml"


def load_endpoints() -> tuple[OwnEndpoint, ...]:
    path = settings_path()
    if not path.exists():
        return ()
    try:
        return _read_endpoints(read_text(path, "the file", has_option=False))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}. {error}") from None


@lru_cache(maxsize=1)
def _read_endpoints(text: str) -> tuple[OwnEndpoint, ...]:
    """Cached by the file's text, because every run looks up its endpoint and YAML is slow to parse."""
    from workbench.core.yaml_text import read_yaml

    data = read_yaml(text)
    if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > FORMAT:
        raise InputError(
            f"It has format {data['format']}, and this release reads {FORMAT}. Upgrade the workbench."
        )
    return () if data is None else _validate_file(data).endpoints


def known_endpoints() -> dict[str, Endpoint]:
    """The user's own endpoints, then the presets that they have not replaced."""
    known = {own.name: own.endpoint() for own in load_endpoints()}
    return known | {name: preset for name, preset in PRESETS.items() if name not in known}


def _validate_file(data: object) -> _SettingsFile:
    try:
        file = _SettingsFile.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        message = {
            "extra_forbidden": f"Unknown setting. An endpoint has {', '.join(OwnEndpoint.model_fields)}.",
            "model_type": "Write `name: value` pairs here.",
            "tuple_type": "Write a list here, each entry starting with `- name:`.",
        }.get(first["type"], first["msg"].removeprefix("Value error, "))
        raise InputError(f"At {json_path(first['loc'])}: {message}") from None
    names = [own.name for own in file.endpoints]
    for own in file.endpoints:
        if names.count(own.name) > 1:
            raise InputError(f"Two endpoints are named {own.name}. Rename one.")
        if own.endpoint().base_url is None:
            raise InputError(f"The endpoint {own.name} has no address. Give it a base_url.")
    return file


def endpoint_name_in(model: str) -> str:
    """Such as `openai` for the model `openai/gpt-5`."""
    return model.strip().partition("/")[0].lower()

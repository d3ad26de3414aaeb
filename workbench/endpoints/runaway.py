"""Stops a reply that would never end, for requests without a token limit.

No default limit could do that: it would have to be small for a label, and large for a long table or for
a model that thinks first. So the reply is judged by what it says, as it arrives.
"""

import math
import re
from time import monotonic

from workbench.core.attachments import has_pictures, message_text
from workbench.core.messages import Request
from workbench.core.values import dump, walk
from workbench.providers.reply_builder import ReplyBuilder
from workbench.schema.index import Choice, Outline

GRACE_SECONDS = 10.0  # A reply that ends within this time of its start is never stopped.
CHECK_SECONDS = 1.0

_SHORTEST_LOOP = 2000  # Characters, of all its rounds together.
_FEWEST_ROUNDS = 5
_ITEMS_IN_PICTURES = 200
_SPARE_CHARACTERS = 4000  # For indentation, and for fields that the schema does not name.
_NUMBER_CHARACTERS = 30
_DEEPEST = 4
_SEPARATOR = re.compile(r"[\n\t.,;|。、，]")
_STARTS_AN_OBJECT = re.compile(r"\s*(```\w*\s*)?\{")


class RunawayError(Exception):
    """Its message becomes the reply's note."""


class RunawayGuard:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._next_check: float | None = None

    def check(self, reply: ReplyBuilder) -> None:
        """Call it after each event of the stream."""
        if self._next_check is None:
            self._next_check = monotonic() + GRACE_SECONDS
        if reply.finished or monotonic() < self._next_check:
            return
        self._next_check = monotonic() + CHECK_SECONDS
        if any(map(self._ends_in_a_loop, (*reply.logged_texts, reply.reasoning))):
            why = "the model kept repeating itself"
        elif self._outgrows_schema(reply.text):
            why = "it is far longer than any answer that the schema describes"
        else:
            return
        raise RunawayError(
            f"The reply was stopped, because {why}. Its tokens are estimates. "
            "To allow such a reply, set model.max_tokens."
        )

    def _ends_in_a_loop(self, text: str) -> bool:
        """An input may have many equal rows, so the loop must be longer than prompt and schema explain."""
        prompt = "\n".join(map(message_text, self._request.messages))
        items = len(_SEPARATOR.findall(prompt))
        if has_pictures(self._request.messages):
            items += _ITEMS_IN_PICTURES
        required = [
            node
            for location, node in walk(dict(self._request.answer_schema or {}))
            if location[-1:] == ("minItems",) and isinstance(node, int)
        ]
        rounds = max(max([items, *required]) + 1, _FEWEST_ROUNDS)
        backwards = text[::-1]
        period = backwards.find(backwards[: _SHORTEST_LOOP // 2], 1)
        length = max(period * rounds, 2 * len(prompt), _SHORTEST_LOOP)
        if period < 1 or length > len(text):
            return False
        return backwards[period:length] == backwards[: length - period]

    def _outgrows_schema(self, text: str) -> bool:
        """Text that starts in any other way may be reasoning, which has no bound."""
        schema = self._request.answer_schema
        if schema is None or len(text) < _SPARE_CHARACTERS or not _STARTS_AN_OBJECT.match(text):
            return False
        return len(text) > _SPARE_CHARACTERS + 2 * _longest_value(Outline(dict(schema)).root, _DEEPEST)


def _longest_value(choice: Choice, depth: int) -> float:
    """In characters of JSON. Infinite if it may hold free text, a list, or keys that are not named."""
    longest: float = _NUMBER_CHARACTERS
    for form in choice.forms:
        has_free_keys = form.schema.get("additionalProperties") or "patternProperties" in form.schema
        if form.members is not None:
            longest = max([longest, *(len(dump(member)) for member in form.members)])
        elif form.types & {"string", "array"} or form.is_free_form or has_free_keys or depth == 0:
            return math.inf
        else:
            fields = (len(key) + _longest_value(field, depth - 1) for key, field in form.fields.items())
            longest = max(longest, sum(fields))
    return longest

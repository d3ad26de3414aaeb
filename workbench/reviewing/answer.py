"""What a model answered, with all that its replies tell about how far to trust it."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from workbench.core.messages import Reply, SavedReply
from workbench.core.values import Json, Location
from workbench.core.words import percent
from workbench.pipeline.pipeline import Pipeline
from workbench.pipeline.trace import Trace
from workbench.reviewing.doubt import Reason
from workbench.reviewing.tokens import Logprobs, SpeltField, logprobs_by_field, spelt_fields

_REPAIRED = 0.5
_SUPPLIED = 1.0
_RETRIED = 0.5
_UNSURE = 1.2  # Times the root of the negative logprob, so a value with even odds gets one point.
_MOST_UNSURE = 3.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    value: Json = None
    is_usable: bool = False  # Whether the model gave a valid value. A fallback is not one.
    attempts: int = 1
    served_by: frozenset[str] = frozenset()  # The models that its replies name.
    repairs: Mapping[Location, Reason] = field(default_factory=dict)  # At the place that was changed.
    logprobs: Mapping[Location, Logprobs] | None = None  # None if the endpoint gave none.
    others: tuple[Json, ...] = ()  # What another sample or model answered.
    is_escalated: bool = False  # It is the second model's answer.

    @staticmethod
    def of(attempts: Sequence[tuple[Reply | SavedReply, Trace]]) -> "Answer":
        """From each attempt's reply and trace, of which the last was valid."""
        _, trace = attempts[-1]
        repairs = {
            change.location or (): Reason(
                "repairs",
                _REPAIRED if change.fidelity in ("reinterpreted", "dropped") else _SUPPLIED,
                f"The reply had to be changed: {change.reason}",
            )
            for change in (trace.changes if trace.fixed_by else ())
            if change.fidelity != "lossless"
        }
        spelt = _spelt_fields(attempts)
        return Answer(
            value=trace.value,
            is_usable=True,
            attempts=len(attempts),
            served_by=served_by(reply for reply, _ in attempts),
            repairs=repairs,
            logprobs=None if spelt is None else logprobs_by_field(trace.value, spelt),
        )

    def reasons(self, location: Location) -> Iterator[Reason]:
        """What the replies hold against the field at this location."""
        if self.attempts > 1:
            yield Reason("retries", _RETRIED, f"The model needed {self.attempts} attempts.")
        for length in range(len(location), -1, -1) if self.repairs else ():
            if repair := self.repairs.get(location[:length]):
                yield repair
                break
        if self.logprobs is None:
            return
        if (own := self.logprobs.get(location)) is None:
            yield Reason("tokens", _SUPPLIED, "The model did not write this value itself.")
            return
        if own.value < 0:
            sentence = f"The model gave this value a probability of {percent(math.exp(own.value), digits=0)}."
            yield Reason("tokens", _points(own.value), sentence)
        if own.name < 0:
            chance = percent(math.exp(own.name), digits=0)
            sentence = f"The model chose to fill this field with a probability of {chance}."
            yield Reason("name_tokens", _points(own.name) / 2, sentence)


def served_by(replies: Iterable[Reply | SavedReply]) -> frozenset[str]:
    """A log has only one name for the model."""
    names = (each.served_by or (each.model if isinstance(each, SavedReply) else None) for each in replies)
    return frozenset(filter(None, names))


def _points(logprob: float) -> float:
    return min(_UNSURE * math.sqrt(-logprob), _MOST_UNSURE)


def _spelt_fields(attempts: Sequence[tuple[Reply | SavedReply, Trace]]) -> list[SpeltField] | None:
    """Those of the last reply. If it held only the fields that were asked again, the earlier ones follow."""
    found: list[SpeltField] = []
    for reply, trace in reversed(attempts):
        if not reply.logprobs:
            return None
        is_whole = trace.text == reply.text
        changes = trace.changes if is_whole else Pipeline().repair(reply.text).changes
        if (fields := spelt_fields(reply.text, reply.logprobs, changes)) is None:
            return None
        found += fields
        if is_whole:
            break
    return found

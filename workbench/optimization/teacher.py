"""Let a teacher model rewrite the instructions and field descriptions, through the `gepa` library."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from gepa.api import optimize as run_gepa
from gepa.core.adapter import EvaluationBatch

from workbench.core.attachments import with_texts
from workbench.core.values import dump, json_path, shorten
from workbench.errors import WorkbenchError
from workbench.evaluation.dataset import Case
from workbench.optimization.budget import SearchBudget
from workbench.optimization.request_changes import described_fields, with_descriptions
from workbench.optimization.trial import Contender
from workbench.recipes.lint import require_sendable
from workbench.recipes.prompt import variables
from workbench.recipes.recipe import Recipe
from workbench.recipes.sandbox import read_template
from workbench.running.connection import Connection
from workbench.running.experiment import Variant
from workbench.running.records import USABLE
from workbench.scoring.totals import Totals

TEACHER_RECIPE = {
    "name": "teacher",
    "prompt": {"instructions": "You improve one part of a prompt that asks a model for structured output."},
    "schema": {
        "type": "object",
        "properties": {"text": {"type": "string", "description": "The new text of that part."}},
        "required": ["text"],
    },
    "retry": {"attempts": 1},
}
_INSTRUCTIONS = "instructions"
_MAX_LENGTH = 8000
_MINIBATCH = 4
_MAX_UNUSABLE = 4  # Texts in a row that are empty or broken, before the teacher is no longer asked.
_REQUEST = """The part to improve is {part}. It now reads:

<curr_param>

Here are some inputs, the model's replies, and what was wrong with them:

<side_info>

Write a new text for this part that would prevent such mistakes on other inputs. State general rules, and do \
not copy these inputs. Keep every {{{{ variable }}}} as it is, and add none. Keep it short."""

# Runs a recipe on these rows. None if the budget does not allow it.
RunOn = Callable[[Recipe, Sequence[Case]], Contender | None]


def rewritten(
    best: Contender,
    *,
    examples: Sequence[Case],
    tuning: Sequence[Case],
    measure: str,
    run_on: RunOn,
    ask: Callable[..., str],
    can_go_on: Callable[[], bool],
    requests: int,
) -> Recipe | None:
    """The recipe with the best texts that were found, or None if none beat the present ones."""
    adapter: Any = _Adapter(best, measure, run_on)
    prompts = {
        name: _REQUEST.format(
            part="the instructions" if name == _INSTRUCTIONS else f"the description of the field {name}"
        )
        for name in adapter.texts
    }
    result: Any = run_gepa(
        seed_candidate=adapter.texts,
        trainset=list(examples or tuning),
        valset=list(tuning),
        adapter=adapter,
        reflection_lm=ask,
        reflection_prompt_template=prompts,
        reflection_minibatch_size=_MINIBATCH,
        max_metric_calls=requests + len(tuning),  # The first pass over the tuning rows is already paid for.
        # gepa overshoots its own limit, and would spend it all on a teacher that gives nothing usable.
        stop_callbacks=lambda _: not can_go_on() or adapter.unusable >= _MAX_UNUSABLE,
        logger=_Silent(),
    )
    texts = result.best_candidate
    return adapter.recipe_for(texts) if isinstance(texts, dict) and texts != adapter.texts else None


class Teacher:
    def __init__(self, budget: SearchBudget, connection: Connection) -> None:
        self._budget, self._connection = budget, connection
        self.has_failed = False  # A request is resent while that can help, so after an error none follows.
        self._variant = Variant("teacher", connection.apply(Recipe.from_dict(TEACHER_RECIPE)))
        self.outcome = "The budget left no room to ask the teacher."  # For the user, if nothing came of it.

    def ask(self, prompt: Any) -> str:
        """The teacher's text in a code fence, which is where gepa looks for it. Empty if it gave none."""
        if self.has_failed:
            return ""
        [run] = self._budget.send_trial(self._variant, [{"input": str(prompt)}], self._connection)
        if run is None:
            self.has_failed = True
            self.outcome = f"The teacher could not be asked. {self._budget.error}"
            return ""
        self.outcome = "The teacher found no better wording."
        if run.outcome in USABLE:
            return f"```\n{run.value['text']}\n```"
        text = run.attempts[0].reply.text if run.attempts else ""
        return text if text.count("```") >= 2 else ""


class _Silent:
    def log(self, message: str) -> None:
        pass


class _Adapter:
    """How gepa runs a set of texts, and what it tells the teacher about the replies."""

    propose_new_texts = None

    def __init__(self, best: Contender, measure: str, run_on: RunOn) -> None:
        self._recipe, self._measure, self._run_on = best.sent, measure, run_on
        self.unusable = 0
        wrong = [
            str(each.location[-1]) for score in best.scores for each in score.mismatches if each.location
        ]
        fields = sorted(described_fields(best.sent), key=lambda pair: -wrong.count(str(pair[0][-1])))
        # Only the descriptions of the three fields that are wrong most often. A class brings its own.
        chosen = [pair for pair in fields[:3] if pair[0][-1] in wrong and best.schema is None]
        self._places = {json_path(tuple(part for part in at if part != "properties")): at for at, _ in chosen}
        self.texts = {_INSTRUCTIONS: best.sent.prompt.instructions} | {
            name: str(node.get("description", ""))
            for name, (_, node) in zip(self._places, chosen, strict=False)
        }

    def recipe_for(self, texts: Mapping[str, str]) -> Recipe | None:
        """None for a text that is empty, too long, a broken template, or that reads other variables."""
        changed = {name: text for name, text in texts.items() if text != self.texts[name]}
        if not all(text.strip() and len(text) <= _MAX_LENGTH for text in changed.values()):
            return None
        descriptions = {self._places[name]: text for name, text in changed.items() if name in self._places}
        with suppress(WorkbenchError):
            before, after = (
                set(read_template(each[_INSTRUCTIONS]).variables) for each in (self.texts, texts)
            )
            recipe = self._recipe.edit(
                {
                    "prompt.instructions": texts[_INSTRUCTIONS],
                    "schema": with_descriptions(self._recipe, descriptions),
                }
            )
            require_sendable(recipe, [])
            return recipe if before == after else None
        return None

    def evaluate(self, batch: list[Case], candidate: dict[str, str], capture_traces: bool = False) -> Any:
        recipe = self.recipe_for(candidate)
        if recipe is None:
            self.unusable += 1
        elif not capture_traces:  # gepa asks for traces only of texts that it has already accepted.
            self.unusable = 0
        tried = self._run_on(recipe, batch) if recipe else None
        replies = zip(tried.replies, tried.scores, strict=True) if tried else ()
        found = {case.number: (run, score) for (case, run), score in replies}
        scores, records = [], []
        names = variables(self._recipe)  # The teacher may be another provider, so it gets no other column.
        for case in batch:
            run, score = found.get(case.number, (None, None))
            scores.append(Totals.of([score]).measure(self._measure) if score else 0.0)
            records.append(
                {
                    "Inputs": shorten(dump({name: with_texts(case.input.get(name)) for name in names}), 4000),
                    "Generated Outputs": shorten(run.attempts[-1].reply.text, 4000) if run else "",
                    "Feedback": (score.diff or "Every field is right.") if score else "There was no reply.",
                }
            )
        return EvaluationBatch(
            outputs=records, scores=scores, trajectories=records if capture_traces else None
        )

    def make_reflective_dataset(
        self, candidate: dict[str, str], eval_batch: Any, components_to_update: list[str]
    ) -> Mapping[str, Sequence[Mapping[str, Any]]]:
        return dict.fromkeys(components_to_update, eval_batch.trajectories)

"""Choose the saved replies that become the exported tests of a fix."""

from workbench.analysis.samples import Sample
from workbench.analysis.sources import Source
from workbench.analysis.whatif import what_if
from workbench.core.values import json_path
from workbench.recipes.recipe import Recipe

_MAX_SAMPLES = 12


def fixed_samples(source: Source, before: Recipe, after: Recipe) -> list[Sample]:
    """Replies that only `after` accepts, each with a mistake that no earlier sample has."""
    samples: list[Sample] = []
    seen: set[tuple[str, str]] = set()
    for flip in what_if(source, before, after).flips:
        problems = {
            (each.cause, json_path(each.location, any_index=True)): each for each in flip.before.problems
        }
        if flip.kind == "fixed" and (new := [problems[key] for key in problems if key not in seen]):
            seen.update(problems)
            sample = Sample(
                id=f"fixed-{len(samples) + 1}",
                title=new[0].message,
                text=flip.reply.text,
                finish_reason=flip.reply.finish_reason,
                recipe=after.to_dict(),
                expect={"value": flip.after.value},
                origin="pinned",
            )
            samples.append(sample)
    return samples[:_MAX_SAMPLES]

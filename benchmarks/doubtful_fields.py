"""How many of the booking example's wrong fields are among the fifth that `doubts` ranks highest.

    python benchmarks/doubtful_fields.py

The replies are a real model's, as recorded in `sample_responses/booking`. Only the fields that a valid reply
gives are ranked, because a field that was left out has no value to doubt. Fields that tie at the edge of the
fifth count in proportion, so that their order favours nothing.
"""

from workbench import doubts
from workbench.examples import labelled_runs
from workbench.history.labels import Labels


def wrong_in_top_fifth(fields: list[tuple[float, bool]]) -> float:
    size = len(fields) // 5
    edge = sorted((doubt for doubt, _ in fields), reverse=True)[size - 1]
    above = [is_wrong for doubt, is_wrong in fields if doubt > edge]
    tied = [is_wrong for doubt, is_wrong in fields if doubt == edge]
    return sum(above) + sum(tied) * (size - len(above)) / len(tied)


def main() -> None:
    labels, runs = Labels(), labelled_runs("booking")
    for name in dict.fromkeys(run.recipe.name for run in runs):
        fields, left_out = [], 0
        for run in runs:
            if run.recipe.name != name or run.value is None or (score := labels.score(run)) is None:
                continue
            wrong = {each.path for each in score.mismatches}
            left_out += sum(each.kind == "missing" for each in score.mismatches)
            found = doubts(run.value, source=run.input["input"], schema=run.recipe.json_schema)
            fields += [(each.score, each.path in wrong) for each in found if each.value is not None]
        print(
            f"{name}: {sum(is_wrong for _, is_wrong in fields)} of {len(fields)} given fields are wrong. "
            f"The most doubtful {len(fields) // 5} hold {wrong_in_top_fifth(fields):.1f} of them. "
            f"Another {left_out} fields were left out."
        )


if __name__ == "__main__":
    main()

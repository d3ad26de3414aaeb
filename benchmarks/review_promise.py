"""How often the error that `calibrate` promises is exceeded, in simulations where the true error is known.

    python benchmarks/review_promise.py [CALIBRATIONS]

Signals and errors are drawn as arrays, and go through the same fit and test as real answers. The true error
is that of the shipped weights and threshold on 20,000 new inputs. It may pass 5% in 5% of calibrations.
"""

import sys
from typing import NamedTuple

import numpy as np

from workbench.calibration.curve import choose, trace_curve
from workbench.calibration.fitting import Observed, fit
from workbench.calibration.observing import distinct_inputs

MAX_ERROR = 0.05
LABELS = 30


class World(NamedTuple):
    base: float  # The log odds of an error.
    signal: float = 0.0  # How strongly the first of three signals raises them.
    label: float = 0.0  # How much they differ between labels.
    fields: int = 1  # The most that a document has.
    spoilt: float = 0.0  # The share of documents in which every field is wrong, with no sign of it.
    copies: int = 1  # Rows for each input.


WORLDS = {
    "useful signals": World(-2.6, signal=1.6, label=0.7),
    "useless signals, 5.2% wrong": World(-2.903),
    "useful signals, but 5.2% wrong at best": World(-6, signal=3, spoilt=0.052),
    "repeated inputs": World(-2.6, signal=1.6, copies=5),
    "clustered fields": World(-3.4, signal=1.6, fields=12, spoilt=0.02),
    "clustered fields, useless signals, 5.2% wrong": World(-5.5, fields=12, spoilt=0.048),
}


def draw_inputs(world: World, number: int, draw: np.random.Generator) -> tuple[Observed, np.ndarray]:
    """The answers, and each field's true chance of being wrong."""
    owner = np.repeat(np.arange(number), draw.integers(1, world.fields + 1, number))
    signals, label = draw.normal(size=(len(owner), 3)), draw.integers(0, LABELS, len(owner))
    chance = 1 / (1 + np.exp(-world.base - world.signal * signals[:, 0] - world.label * np.sin(label)))
    is_wrong = (draw.random(len(owner)) < chance) | (draw.random(number) < world.spoilt)[owner]
    everywhere = np.ones(len(owner), dtype=bool)
    observed = Observed(
        per_answer=world.fields == 1, owner=owner, names=["a", "b", "c"], signals=signals,
        field=np.full(len(owner), LABELS), records=[*map(str, range(LABELS)), "field"], label=label,
        is_wrong=is_wrong, is_scored=everywhere, is_given=everywhere,
        answer_is_wrong=np.bincount(owner, is_wrong) > 0,
    )  # fmt: skip
    return observed, world.spoilt + (1 - world.spoilt) * chance


def simulate(world: World, rows: int, calibrations: int) -> tuple[float, float]:
    """The share of calibrations whose promise is false, and the mean share that they accept."""
    draw = np.random.default_rng(rows)
    future, true_chance = draw_inputs(world, 20_000, draw)
    groups = {str(row): row // world.copies for row in range(rows)}
    inputs = len(distinct_inputs(list(groups), groups))
    broken, accepted = 0, 0.0
    for _ in range(calibrations):
        observed, _ = draw_inputs(world, inputs, draw)
        found = fit(observed)
        curve = trace_curve([found], np.ones(inputs, dtype=bool))
        if (point := choose(curve, MAX_ERROR)) is None:
            continue
        weights, rates = found.risk.weights, found.risk.error_rates
        rate = np.array([rates.get(name, rates["field"]) for name in future.records])
        record = np.log(rate / (1 - rate))
        log_odds = weights["base"] + future.signals @ [weights.get(name, 0) for name in future.names]
        log_odds += weights.get("field_record", 0) * record[-1]
        log_odds += weights.get("label_record", 0) * (record[future.label] - record[-1])
        passes = 1 / (1 + np.exp(-log_odds)) <= point.threshold
        accepted += passes.mean()
        if passes.any() and true_chance[passes].mean() > MAX_ERROR:
            broken += 1
    return broken / calibrations, accepted / calibrations


def main(calibrations: str = "200") -> None:
    for name, world in WORLDS.items():
        cells = []
        for rows in (50, 200, 1000, 5000):
            broken, accepted = simulate(world, rows, int(calibrations))
            cells.append(f"{rows:,} rows: {broken:.1%} false, {accepted:.0%} accepted")
        print(f"{name}. {'; '.join(cells)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

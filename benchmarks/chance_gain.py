"""How often `optimize` claims a gain for a simulated model that nothing can help. The limit is 5%.

    python -m benchmarks.chance_gain [--searches 300] [--rows 90] [--budget 300] [--gain 0.3] [--scenario X]

The replies are random. The model copies an example with its input's words, and no prompt helps otherwise.
A scenario repeats each row, adds near copies of it, or first evaluates a weaker model of the same name.
With --gain, examples really help by that much, and the rate is how often the search proves it.
The searches are seeded, and alternate between F1 and `right`.
"""

import argparse
import time

from tests.support.simulated_search import SCENARIOS, simulated_search
from workbench.scoring.intervals import rate_interval


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, default in (("searches", 300), ("rows", 90), ("budget", 300), ("gain", 0.0)):
        parser.add_argument(f"--{name}", type=type(default), default=default)
    parser.add_argument("--scenario", choices=SCENARIOS, default=SCENARIOS[0])
    options = vars(parser.parse_args())
    claimed, tempting = [], 0
    for seed in range(options.pop("searches")):
        result = simulated_search(seed, measure=("f1", "right")[seed % 2], **options)
        claimed.append(result.improved)
        tempting += any(trial.status == "kept" for trial in result.trials)
    rate, low, high = rate_interval(claimed)
    print(f"A change won on the tuning rows in {tempting} of {len(claimed)} searches.")
    print(f"A gain was claimed in {sum(claimed)}: {rate:.1%} (95% interval {low:.1%} to {high:.1%}).")
    print(f"{time.process_time():.0f} s of processor time.")


if __name__ == "__main__":
    main()

"""Time and memory to score one long list of rows against its right answer.

    python benchmarks/list_pairing.py [--sizes 500 5000]

Each row has five fields. Times are processor time, and memory is the peak that Python and NumPy allocate.
"""

import argparse
import random
import time
import tracemalloc

from workbench.scoring.score import Scorer


def statement(size: int, dice: random.Random) -> list[dict]:
    return [
        {
            "date": f"2026-{dice.randint(1, 12):02}-{dice.randint(1, 28):02}",
            "payee": f"Shop {dice.randrange(size // 4 + 1)} Ltd",
            "amount": dice.randrange(100, 99_999) / 100,
            "kind": dice.choice(["card", "transfer", "fee"]),
            "currency": "EUR",
        }
        for _ in range(size)
    ]


def replies(rows: list[dict], dice: random.Random) -> dict[str, list[dict]]:
    all_differ = [row | {"currency": "USD"} for row in rows]
    return {
        "one row differs": [*rows[:-1], rows[-1] | {"amount": 0}],
        "first row dropped": rows[1:],
        "every row differs": all_differ[1:],
        "and shuffled": dice.sample(all_differ, len(rows)),
        "one row repeated": all_differ[:1] * len(rows),
        "another document": statement(len(rows), dice),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sizes", type=int, nargs="+", default=[500, 5000])
    dice, score = random.Random(0), Scorer().score
    score(statement(20, dice), statement(20, dice))  # Load the modules, so that no time includes imports.
    for size in parser.parse_args().sizes:
        expected = statement(size, dice)
        for name, value in replies(expected, dice).items():
            start = time.process_time()
            result = score(value, expected)
            seconds = time.process_time() - start
            tracemalloc.start()
            score(value, expected)
            megabytes = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            recall = result.matched / result.wanted
            print(f"{size:>6,} rows, {name:<18} {seconds:5.2f} s {megabytes:6.1f} MB   recall {recall:.1%}")


if __name__ == "__main__":
    main()

"""Replay a large log on every core, and report the time and the memory of all processes together.

    python benchmarks/replay.py CASES.jsonl [--replies 1000000] [--workers 2]

CASES is a JSON Lines log whose rows carry their own `schema`. Its rows are repeated to make the large log.
"""

import argparse
import os
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path

import psutil
from tqdm import tqdm

from workbench import replay


def resident_bytes() -> int:
    """Pages that processes share are counted in each of them, so this errs on the high side."""
    me = psutil.Process()
    total = 0
    for process in (me, *me.children(recursive=True)):
        try:
            total += process.memory_info().rss
        except psutil.NoSuchProcess:
            continue
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--replies", type=int, default=1_000_000)
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    options = parser.parse_args()
    rows = [row + b"\n" for row in options.cases.read_bytes().splitlines() if row.strip()]
    samples, done = [resident_bytes()], threading.Event()

    def watch() -> None:
        while not done.wait(0.2):
            samples.append(resident_bytes())

    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.jsonl")
        with log.open("wb") as out:
            out.writelines(islice(cycle(rows), options.replies))
        threading.Thread(target=watch, daemon=True).start()
        start, before = time.perf_counter(), os.times()
        with (
            tqdm(total=options.replies, unit=" replies", unit_scale=True) as bar,
            ProcessPoolExecutor(options.workers, get_context("spawn")) as pool,
        ):
            result = replay(log, executor=pool, progress=lambda replies, _: bar.update(replies - bar.n))
        seconds, processor = time.perf_counter() - start, sum(os.times()[:4]) - sum(before[:4])
        done.set()
        size = log.stat().st_size

    print(f"log      {size / 1e6:,.0f} MB, {result.total:,} replies, {len(result.bad_rows)} bad rows")
    print(f"verdict  {result.valid:,} valid, {result.repaired:,} repaired, {result.rejected:,} rejected")
    print(f"time     {seconds:.1f} s with {options.workers} workers ({processor:.1f} s of processor time)")
    print(f"memory   {max(samples) / 1e6:.0f} MB at the peak, all processes together")


if __name__ == "__main__":
    main()

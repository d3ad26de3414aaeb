"""Pass or fail for CI."""

from workbench.analysis.replay import Replay


def replay_failure(counts: Replay, fail_under: float) -> str | None:
    """Why the replay fails a threshold given in percent, or None if it passes."""
    if (counts.accepted_percent or 0) >= fail_under:
        return None
    return f"Accepted {counts.valid + counts.repaired:,} of {counts.total:,} replies: under {fail_under:g}%."

"""Pass or fail for CI. A gate passes only on replies that were read and checked."""

from workbench.core.words import count
from workbench.errors import InputError
from workbench.replaying.replay import Replay


def replay_failure(counts: Replay, fail_under: float) -> str | None:
    """Why the replay fails a threshold given in percent, or None if it passes."""
    if counts.unchecked:
        raise InputError(
            f"--fail-under needs a schema, and {counts.unchecked:,} of the {counts.total:,} replies have "
            "none, so any JSON would pass. Give --schema or --recipe."
        )
    if not (counts.accepted_percent or 0) >= fail_under:
        return (
            f"Accepted {counts.valid + counts.repaired:,} of {counts.total:,} replies: under {fail_under:g}%."
        )
    if counts.unchecked_constraints:
        return "The gate fails because part of the schema was not checked. The notes above say which."
    if counts.unreadable:
        return (
            f"The gate fails because {count(counts.unreadable, 'row')} could not be read. Fix or remove them."
        )
    if any(note.is_incomplete for note in counts.log.notes):
        return "The gate fails because part of the file was not read."
    return None

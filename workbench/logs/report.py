"""How a log was read: the formats that were recognised, and every row that was left out."""

from collections import Counter
from dataclasses import dataclass, field

from workbench.core.messages import SavedReply
from workbench.core.words import count
from workbench.files.records import BadRow, Note

MAX_BAD_ROWS = 1000  # More are counted, but not listed.
_MAX_LABELS = 50  # Labels come from the log, so their number has to be limited.


@dataclass(slots=True)
class LogReport:
    formats: Counter[str] = field(default_factory=Counter)  # Replies, by the format that they were found in.
    skipped: Counter[str] = field(default_factory=Counter)  # Rows that record no answer, by what they are.
    unreadable: int = 0
    provider_errors: int = 0
    bad_rows: list[BadRow] = field(default_factory=list)  # The first unreadable rows and provider errors.
    notes: list[Note] = field(default_factory=list)

    def add(self, row: SavedReply | BadRow) -> None:
        if isinstance(row, SavedReply):
            if row.format:
                self.formats[row.format] += 1
        elif row.kind == "skipped":
            self._skip(row.message, 1)
        else:
            if row.provider_error:
                self.provider_errors += 1
            else:
                self.unreadable += 1
            if len(self.bad_rows) < MAX_BAD_ROWS:
                self.bad_rows.append(row)

    def __add__(self, later: "LogReport") -> "LogReport":
        total = LogReport(
            formats=self.formats + later.formats,
            skipped=self.skipped.copy(),
            unreadable=self.unreadable + later.unreadable,
            provider_errors=self.provider_errors + later.provider_errors,
            bad_rows=(self.bad_rows + later.bad_rows)[:MAX_BAD_ROWS],
            notes=self.notes + later.notes,
        )
        for label, rows in later.skipped.items():
            total._skip(label, rows)
        return total

    @property
    def summary(self) -> list[str]:
        """Sentences for the user. The bad rows are counted, but not listed."""
        sentences = [f"Format: {_listed(self.formats)}."] if self.formats else []
        if self.skipped:
            rows = count(self.skipped.total(), "row")
            sentences.append(f"Skipped {rows} with no answer to check: {_listed(self.skipped)}.")
        if self.provider_errors:
            sentences.append(f"Left out {count(self.provider_errors, 'failed request')}.")
        if self.unreadable:
            sentences.append(f"Left out {count(self.unreadable, 'row')} that could not be read.")
        return sentences + [note.message for note in self.notes]

    def _skip(self, label: str, rows: int) -> None:
        self.skipped[label if label in self.skipped or len(self.skipped) < _MAX_LABELS else "other"] += rows


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{label} ({number:,})" for label, number in counts.most_common())

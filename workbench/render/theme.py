"""One colour and one symbol for each outcome, the same in the app, notebooks, figures and exports."""

# Mid-tones: each keeps a contrast of at least 3:1 on both the light and the dark background.
OUTCOME_COLOURS = {
    "valid": "#1a9560",
    "repaired": "#3481e0",
    "retried": "#9467e0",
    "wrong": "#dd6f17",  # Not an outcome of a run: a usable value that differs from its right answer.
    "fallback": "#bd7b08",
    "failed": "#dd4a4f",
    "rejected": "#dd4a4f",
    "error": "#c8589f",
    "cancelled": "#7d8592",
    "unchecked": "#7d8592",
}
OUTCOME_SYMBOLS = {
    "valid": "✓",
    "repaired": "✎",
    "retried": "↻",
    "wrong": "✗",
    "fallback": "⚑",
    "failed": "✗",
    "rejected": "✗",
    "error": "!",
    "cancelled": "⊘",
    "unchecked": "○",
}
STATUS_SYMBOLS = {"done": "✓", "partial": "◐", "failed": "✗", "skipped": "–", "off": "⊘"}

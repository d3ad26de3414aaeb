"""How many rounds a seeded loop runs."""

import os


def rounds(full):
    """All of them in CI (`CI=true`), and a tenth elsewhere to keep local runs quick."""
    in_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
    return full if in_ci else max(1, full // 10)

"""The state of the History page."""

from workbench.ui.workspace.section import Binding, Section

FILTERS = ("text", "outcome", "recipe", "model")


class HistoryState(Section):
    filters: dict[str, str] = {}  # By the names in FILTERS.
    page: int = 1
    run_id: str | None = None  # The run whose details are shown. None selects the first one listed.
    shows_own_runs: bool = True  # False while the shipped recordings take the place of an empty history.

    def show_store(self, *, is_own: bool) -> None:
        """Choices made among the recordings do not apply to the user's runs, or the reverse."""
        if is_own != self.shows_own_runs:
            self.shows_own_runs = is_own
            self.set_filters({"text": self.filters.get("text", "")})

    def bind_filter(self, name: str) -> Binding[str]:
        return Binding(
            f"history.{name}",
            self.filters.get(name, ""),
            lambda value: self.set_filters(self.filters | {name: value}),
        )

    def set_filters(self, filters: dict[str, str]) -> None:
        self.filters = filters
        self.go_to_page(1)

    def go_to_page(self, page: int) -> None:
        self.page, self.run_id = page, None

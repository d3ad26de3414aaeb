"""The state of the Experiments page: the experiment on show, the search, and the versions."""

from pydantic import Field

from workbench.ui.workspace.section import Section, memory_only

VIEWS = RESULTS, IMPROVE, CALIBRATE, VERSIONS = ("Results", "Improve", "Calibrate", "Versions")
PANELS = GRID, STATISTICS, RECIPES = ("Grid", "Statistics", "Recipes")


class ImproveState(Section):
    budget: int = 600
    measure: str = "f1"
    teacher: str = ""
    search_id: str | None = None  # The last search that this tab started.


class VersionsState(Section):
    recipe: str | None = None  # Its name. None means the working recipe's.
    measure: str = "right"
    baseline: str | None = None  # The digests of the two versions that are compared.
    compared: str | None = None
    page: int = 1

    def choose(self, recipe: str, baseline: str | None = None, compared: str | None = None) -> None:
        self.recipe, self.baseline, self.compared, self.page = recipe, baseline, compared, 1


class ExperimentsState(Section):
    view: str = RESULTS
    experiment_id: str | None = None  # A stored experiment's id, or the name of a shipped recording.
    panel: str = GRID
    grid_filter: str = "All"
    grid_page: int = 1
    open_run: str | None = None  # The id of the run whose cell is open.
    openings: int = memory_only(0)  # How many times a cell has been opened.
    measure: str | None = None
    field: str | None = None
    slice_by: str | None = None
    monthly_runs: int = 100_000

    improve: ImproveState = Field(default_factory=ImproveState)
    versions: VersionsState = Field(default_factory=VersionsState)

    def choose(self, experiment_id: str | None) -> None:
        if experiment_id != self.experiment_id:
            self.experiment_id, self.open_run = experiment_id, None
            self.filter_grid("All")

    def open_cell(self, run_id: str) -> None:
        self.open_run, self.openings = run_id, self.openings + 1

    def filter_grid(self, name: str) -> None:
        self.grid_filter, self.grid_page = name, 1

    def review(self, grid_filter: str, run_id: str) -> None:
        self.panel = GRID
        self.filter_grid(grid_filter)
        self.open_cell(run_id)

    def show_statistics(self, experiment_id: str) -> None:
        self.choose(experiment_id)
        self.view, self.panel = RESULTS, STATISTICS

    def show_started(self, experiment_id: str) -> None:
        self.choose(experiment_id)
        self.view, self.panel = RESULTS, GRID

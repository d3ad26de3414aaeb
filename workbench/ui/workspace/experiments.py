"""The state of the Experiments page: the experiment on show, and the design of the next one."""

from hashlib import sha256
from typing import Any
from uuid import uuid4

from pydantic import Field

from workbench.core.values import dump
from workbench.pipeline.rules.model import Rule
from workbench.recipes.recipe import to_data
from workbench.ui.workspace.section import Section, memory_only
from workbench.ui.workspace.user_file import UserFile

VIEWS = RESULTS, DESIGN, IMPROVE, VERSIONS = ("Results", "New experiment", "Improve", "Versions")
PANELS = GRID, STATISTICS, RECIPES = ("Grid", "Statistics", "Recipes")
SOURCES = OWN, TYPED, FROM_FILE = ("The recipe's own", "Typed", "From a file")

_MAX_DESIGNS = 10
FIRST_DRAFT = ""  # Format 1 had no draft ids, so its cards go to the first draft that asks for any.


class VariantCard(Section):
    """Only what the user changed is stored. The rest follows the working recipe as that is edited."""

    letter: str
    settings: dict[str, Any] = {}  # By the name of the control, such as "temperature".
    rules: dict[str, bool] = {}  # By `rule_id`: whether the rule is switched on.

    @property
    def binding_prefix(self) -> str:
        return f"variant.{self.letter}"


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

    name: str = ""
    repeats: int | None = None  # None means 1 for a file of inputs, and 4 for a few inputs.
    cards: dict[str, list[VariantCard]] = {}  # By the id of the draft that they are variants of.
    inputs_from: str | None = None
    typed_inputs: str = ""
    inputs_file: UserFile | None = None
    attachments: dict[str, str] = {}  # The references of uploaded images and PDFs, by file name.
    inputs_encoding: str | None = None
    # The id of the experiment that Start will create. A second click on the same button starts nothing.
    next_id: str = Field(default_factory=lambda: uuid4().hex, exclude=True)

    improve: ImproveState = Field(default_factory=ImproveState)
    versions: VersionsState = Field(default_factory=VersionsState)

    def cards_of(self, draft_id: str) -> list[VariantCard]:
        """The list itself, for adding and removing cards. The first card is the baseline."""
        if draft_id not in self.cards:
            cards = self.cards.pop(FIRST_DRAFT, None) or [VariantCard(letter="A"), VariantCard(letter="B")]
            self.cards = dict(list(self.cards.items())[1 - _MAX_DESIGNS :]) | {draft_id: cards}
        return self.cards[draft_id]

    def begin_with(self, draft_id: str, dataset: UserFile, view: str) -> None:
        """Prepare to score a new recipe alone, once on each row of its dataset."""
        self.cards_of(draft_id)[1:] = []
        self.inputs_from, self.inputs_file, self.inputs_encoding = FROM_FILE, dataset, None
        self.name, self.repeats, self.view, self.improve.search_id = "", None, view, None

    def improve_on(self, dataset: UserFile | None) -> None:
        self.view, self.inputs_file = IMPROVE, dataset or self.inputs_file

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

    def show_started(self, experiment_id: str) -> None:
        self.choose(experiment_id)
        self.view, self.panel, self.next_id = RESULTS, GRID, uuid4().hex


def rule_id(rule: Rule) -> str:
    """It stays the same when other rules are added, removed or reordered."""
    return sha256(dump(to_data(rule)).encode()).hexdigest()[:12]

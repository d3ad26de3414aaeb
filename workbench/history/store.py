"""The history: every run, in one SQLite file that the app, the CLI and notebooks share."""

import json
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, Unpack

from workbench.core.attachments import Attachment, as_written, documents_in
from workbench.core.label_columns import without_labels
from workbench.core.messages import Api, SavedReply, reply_id
from workbench.core.values import printable, shorten
from workbench.endpoints.demo import RECORDED_RECIPES
from workbench.errors import HistoryError, InputError
from workbench.history import attachments
from workbench.history.codec import (
    design_digest,
    read_experiment,
    to_bytes,
    to_json,
    to_text,
    write_experiment,
)
from workbench.history.database import Database, claim, is_claimed
from workbench.history.filters import Filters as Filters
from workbench.history.filters import where_clause
from workbench.history.tables import insert_run, timestamp, unpack_body
from workbench.paths import home
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import lineage
from workbench.running.experiment import Experiment
from workbench.running.records import Run, RunKey, check_format, read_run, write_body

RunColumns: TypeAlias = dict[str, list[Any]]  # Equally long lists by name, as `pandas.DataFrame` takes them.


class RunRow(NamedTuple):
    """One line in a list of runs."""

    id: str
    started: datetime
    recipe: str
    model: str
    outcome: str
    input: str  # Shortened.
    requests: int
    tokens: int | None
    cost: float | None
    seconds: float
    scripted: bool
    experiment: str | None
    variant: str | None


class ExperimentRow(NamedTuple):
    id: str
    name: str
    created: datetime
    variants: int
    inputs: int
    repeats: int
    finished: int  # Out of variants × inputs × repeats.


class LeftOutRun(NamedTuple):
    key: RunKey
    run_id: str
    input: str  # Shortened.
    reason: str


class LabelledInput(NamedTuple):
    """An input that was sent with a right answer."""

    run_id: str
    sent: datetime
    snapshot: int
    experiment: str | None
    row: dict[str, Any]
    expected: Any  # By path, as in `Run.expected`.


class RecordedRequest(NamedTuple):
    run_id: str
    started: datetime
    api: Api
    body: dict[str, Any]


class History:
    """Runs and experiments, stored at `path` or in the user's data folder. Safe to share between threads."""

    def __init__(self, path: str | PathLike[str] | None = None) -> None:
        self.path = (home() / "history.sqlite" if path is None else Path(path)).expanduser().absolute()
        self._database = Database(self.path)

    def __repr__(self) -> str:
        return f"History({str(self.path)!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return History, (self.path,)

    def add(self, *runs: Run) -> None:
        """Store the runs in one transaction. A run that is already stored is left unchanged."""
        with self._database.writing() as connection:
            for run in runs:
                insert_run(connection, run)
                files: list[Any] = [dict(run.input)]
                if documents_in(files):  # The pictures of its scanned pages are only in the requests.
                    files += [message for each in run.exchanges for message in each.request.messages]
                attachments.insert(connection, files, printable(run.id))

    def get(self, id: str) -> Run:
        with self._database.reading() as connection:
            found = connection.execute(
                "SELECT snapshots.body, contents.body FROM runs JOIN contents ON run = runs.seq "
                "JOIN snapshots ON snapshots.seq = snapshot WHERE id = ?",
                (printable(id),),
            ).fetchone()
            if found is None:
                raise HistoryError(f"There is no run {id!r} in {self.path}. It may have been deleted.")
            data = unpack_body(*found)
        check_format(data, "run")  # Before the recipe, which a newer release may have written too.
        return read_run(attachments.restore(self._database, printable(id), data), _read_recipe(found[0]))

    def search(self, *, limit: int | None = 50, offset: int = 0, **filters: Unpack[Filters]) -> list[RunRow]:
        """Newest first. `text` matches literally, in any letter case, in inputs, replies and messages."""
        where, arguments = where_clause(filters)
        rows = self._select(
            "SELECT id, started, recipe, model, outcome, (SELECT input FROM contents WHERE run = seq), "
            "requests, prompt_tokens + completion_tokens, cost, seconds, scripted, experiment, variant "
            f"FROM runs {where} ORDER BY started DESC, seq DESC LIMIT ? OFFSET ?",
            [*arguments, -1 if limit is None else limit, offset],
        )
        return [
            row._replace(
                started=datetime.fromisoformat(raw[1]),
                input=_preview(json.loads(raw[5])),
                scripted=bool(raw[10]),
            )
            for raw, row in zip(rows, map(RunRow._make, rows), strict=True)
        ]

    def count(self, **filters: Unpack[Filters]) -> int:
        where, arguments = where_clause(filters)
        return int(self._select(f"SELECT count(*) FROM runs {where}", arguments)[0][0])

    def delete(self, ids: str | Iterable[str]) -> int:
        """Delete runs, with the recipes and experiments that only they used. Returns the number of runs."""
        wanted = json.dumps([printable(id) for id in ([ids] if isinstance(ids, str) else ids)])
        return self._delete("id IN (SELECT value FROM json_each(?))", wanted)

    # The methods below are for the app, the commands and the statistics. They are not public.

    def check_writable(self) -> None:
        """Raise if the file cannot be written. Call it before paying for a request."""
        with self._database.writing() as connection:
            connection.execute("DELETE FROM runs WHERE 0")

    def keep_open(self) -> None:
        """For a thread that does nothing but `add` runs."""
        self._database.keep_open()

    def keep_parts(self, owner: str, parts: Iterable[Run]) -> None:
        rows = [(owner, part.input["part"], to_json(write_body(part))) for part in parts]
        with self._database.writing() as connection:
            connection.executemany("INSERT OR REPLACE INTO kept_parts VALUES (?, ?, ?)", rows)

    def kept_parts(self, owner: str, recipe: Recipe) -> list[Run]:
        found = self._select("SELECT body FROM kept_parts WHERE owner = ?", [owner])
        return [read_run(json.loads(body), recipe) for (body,) in found]

    def forget_parts(self, owner: str) -> None:
        with self._database.writing() as connection:
            connection.execute("DELETE FROM kept_parts WHERE owner = ?", [owner])

    def add_attachment(self, file: Attachment) -> None:
        """Store an upload that has not been sent yet, so that it survives a reload of the page."""
        with self._database.writing() as connection:
            attachments.insert(connection, file, None)

    def attachment(self, reference: str) -> Attachment | None:
        return attachments.find(self._database, reference)

    def previews(self, ids: Sequence[str]) -> dict[str, str]:
        """By id, `RunRow.input` without the right answer."""
        where, arguments = where_clause({"id": ids or ["none"]})
        rows = self._select(f"SELECT id, input FROM runs JOIN contents ON run = seq {where}", arguments)
        return {id: _preview(without_labels(json.loads(row))) for id, row in rows}

    def choices(self, **filters: Unpack[Filters]) -> dict[str, list[str]]:
        """The values that the filters `recipe`, `model` and `outcome` can take among these runs."""
        where, arguments = where_clause(filters)
        found = self._select(f"SELECT DISTINCT recipe, model, outcome FROM runs {where}", arguments)
        names = ("recipe", "model", "outcome")
        return {name: sorted({row[index] for row in found}) for index, name in enumerate(names)}

    def recipe(self, snapshot: int) -> Recipe:
        if not (found := self._select("SELECT body FROM snapshots WHERE seq = ?", [int(snapshot)])):
            raise HistoryError(f"That recipe is no longer in {self.path}: its runs have been deleted.")
        return _read_recipe(found[0][0])

    def snapshots(self, **filters: Unpack[Filters]) -> dict[int, Recipe]:
        """Each state of a recipe among these runs, by the number that the filter `snapshot` takes."""
        where, arguments = where_clause(filters)
        found = self._select(f"SELECT DISTINCT snapshot FROM runs {where}", arguments)
        return {seq: self.recipe(seq) for (seq,) in found}

    def lineages(self, **filters: Unpack[Filters]) -> dict[str, Filters]:
        """Each `lineage` among these runs, sorted, with the filters that select its runs."""
        where, arguments = where_clause(filters)
        found: dict[str, Filters] = {}
        for (name,) in self._select(f"SELECT DISTINCT recipe FROM runs {where}", arguments):
            states = self.snapshots(recipe=name) if name in RECORDED_RECIPES else {}
            names = {seq: lineage(recipe) for seq, recipe in states.items()}
            if len(set(names.values())) < 2:
                found[next(iter(names.values()), name)] = {"recipe": name}
                continue
            for each in set(names.values()):
                own: Filters = {"recipe": name, "snapshot": [seq for seq in names if names[seq] == each]}
                if self.count(**filters | own):
                    found[each] = own
        return dict(sorted(found.items()))

    def former_states(self, name: str) -> list[int]:
        """The snapshots of a lineage from before it was renamed."""
        statement = "SELECT seq FROM snapshots JOIN former_states USING (digest) WHERE name = ?"
        return [seq for (seq,) in self._select(statement, [printable(name)])]

    def version_filters(self, name: str) -> Filters | None:
        """What selects the runs of a lineage's versions, under its former names too. None if it has none."""
        own, former = self.lineages(trial=False).get(name), self.former_states(name)
        return {"snapshot": [*former, *(self.snapshots(**own) if own else ())]} if former else own

    def carry_versions(self, old: str, new: str) -> None:
        """Make the versions so far those of the new name too, unless that has versions of its own."""
        filters, names = self.version_filters(old), self.lineages(trial=False)
        if filters is None:
            return
        states = json.dumps([] if new in names else list(self.snapshots(**filters)))
        with self._database.writing() as connection:
            if old not in names:  # Nothing was sent under it, so it is free for another recipe.
                connection.execute("DELETE FROM former_states WHERE name = ?", [printable(old)])
            connection.execute(
                "INSERT OR IGNORE INTO former_states "
                "SELECT ?, digest FROM snapshots WHERE seq IN (SELECT value FROM json_each(?))",
                [printable(new), states],
            )

    def version_runs(self, name: str) -> list[str]:
        """The ids of a lineage's runs, without trials. A reused run counts once in each version."""
        if (own := self.version_filters(name)) is None:
            return []
        where, arguments = where_clause(own | {"trial": False})
        statement = f"SELECT id, min(seq) FROM runs {where} GROUP BY snapshot, coalesce(reused_from, id)"
        return [id for id, _ in self._select(statement, arguments)]

    def labelled_since(self, ids: Sequence[str], experiments: Sequence[str]) -> list[LabelledInput]:
        """What these runs' recipes were sent from the first of them on, or in `experiments`, in order.

        The copy of a reused run has the label that it was reused with, and counts from when that was.
        """
        statement = """
            WITH given AS (SELECT seq, recipe FROM runs WHERE id IN (SELECT value FROM json_each(?)))
            SELECT max(seq), runs.id, coalesce(created, started), snapshot, experiment, input, expected
            FROM runs JOIN results ON results.run = seq JOIN contents ON contents.run = seq
            LEFT JOIN experiments ON experiments.id = experiment
            WHERE (seq >= (SELECT min(seq) FROM given) OR experiment IN (SELECT value FROM json_each(?)))
            AND recipe IN (SELECT recipe FROM given) AND NOT trial AND CAST(expected AS TEXT) != 'null'
            GROUP BY input_id, experiment ORDER BY 1"""
        found = self._select(statement, [json.dumps(list(map(printable, ids))), json.dumps(experiments)])
        return [
            LabelledInput(
                id, datetime.fromisoformat(at), snapshot, experiment, json.loads(row), json.loads(expected)
            )
            for _, id, at, snapshot, experiment, row, expected in found
        ]

    def calibrated_runs(self) -> dict[str, list[str]]:
        """By recipe name, the ids of the runs that were accepted or sent to review. All are newest first."""
        found: dict[str, list[str]] = {}
        for name, id in self._select(
            "SELECT recipe, id FROM runs WHERE finished AND NOT trial AND snapshot IN (SELECT seq FROM "
            "snapshots WHERE json_extract(body, '$.review.made_for.prompt') NOT NULL) ORDER BY seq DESC"
        ):
            found.setdefault(name, []).append(id)
        return found

    def save_experiment(self, experiment: Experiment) -> None:
        name, design = printable(experiment.name), design_digest(experiment)
        sizes = len(experiment.variants), len(experiment.rows), experiment.repeats
        body = zlib.compress(to_json(write_experiment(experiment)))
        with self._database.writing() as connection:
            known = connection.execute(
                "SELECT design FROM experiments WHERE id = ?", (experiment.id,)
            ).fetchone()
            if known is None:
                dataset = experiment.dataset and to_bytes(experiment.dataset)
                row = (experiment.id, name, timestamp(datetime.now(UTC)), *sizes, design, body, dataset)
                connection.execute("INSERT INTO experiments VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
                attachments.insert(connection, list(map(dict, experiment.rows)), experiment.id)
            elif known[0] != design:  # Otherwise the old runs would be counted as runs of the new design.
                raise InputError(f"Another experiment has the id {experiment.id!r}. Give this one a new id.")

    def replace_rows(self, experiment: Experiment, moved: Iterable[Run]) -> None:
        """Give the stored experiment these rows, and store its `moved` runs anew, in one transaction."""
        body = zlib.compress(to_json(write_experiment(experiment)))
        with self._database.writing() as connection:
            connection.execute(
                "UPDATE experiments SET inputs = ?, design = ?, body = ? WHERE id = ?",
                (len(experiment.rows), design_digest(experiment), body, experiment.id),
            )
            attachments.insert(connection, list(map(dict, experiment.rows)), experiment.id)
            for run in moved:
                connection.execute("DELETE FROM runs WHERE id = ?", [run.id])
                insert_run(connection, run)

    def experiments(self) -> list[ExperimentRow]:
        """Newest first."""
        rows = self._select(
            "SELECT id, name, created, variants, inputs, repeats, "
            "(SELECT count(*) FROM runs WHERE experiment = experiments.id AND finished) "
            "FROM experiments ORDER BY created DESC"
        )
        return [ExperimentRow(id, name, datetime.fromisoformat(at), *rest) for id, name, at, *rest in rows]

    def latest_like(self, experiment: Experiment) -> str | None:
        """The id of the newest experiment with the same variants, inputs and repeats."""
        statement = "SELECT id FROM experiments WHERE design = ? ORDER BY created DESC LIMIT 1"
        return next((id for (id,) in self._select(statement, [design_digest(experiment)])), None)

    def latest_on_other_rows(self, experiment: Experiment) -> Experiment | None:
        """The newest experiment with the same variants, repeats and dataset, whatever rows that held."""
        found = self._select(
            "SELECT id, design FROM experiments WHERE name = ? AND dataset IS ? AND repeats = ? "
            "ORDER BY created DESC",
            [
                printable(experiment.name),
                experiment.dataset and to_bytes(experiment.dataset),
                experiment.repeats,
            ],
        )
        for id, design in found:
            stored = self.experiment(id)
            if design_digest(replace(stored, variants=experiment.variants)) == design:
                return stored
        return None

    def experiment(self, id: str) -> Experiment:
        with self._database.reading() as connection:
            found = connection.execute(
                "SELECT body, dataset FROM experiments WHERE id = ?", (printable(id),)
            ).fetchone()
            if found is None:
                raise HistoryError(f"There is no experiment {id!r} in {self.path}. It may have been deleted.")
            experiment = read_experiment(
                attachments.restore(self._database, id, json.loads(zlib.decompress(found[0])))
            )
            return replace(experiment, dataset=found[1] and to_text(found[1]))

    def datasets(self) -> dict[str, Path]:
        """The file of inputs of each experiment that was started from one, by the experiment's id."""
        rows = self._select("SELECT id, dataset FROM experiments WHERE dataset IS NOT NULL")
        return {id: Path(to_text(dataset)) for id, dataset in rows}

    def delete_experiment(self, id: str) -> None:
        """Delete the experiment and its runs."""
        if self.is_running(id):
            raise InputError("This experiment is still running. Stop it first, then delete it.")
        self._delete("experiment = ?", printable(id), experiment=printable(id))

    def claim(self, id: str) -> AbstractContextManager[None]:
        """Mark the experiment as running for a `with` block. Raises if it is running already."""
        return claim(self.path, id)

    def is_running(self, id: str) -> bool:
        """Whether any thread or process is sending this experiment's runs."""
        return is_claimed(self.path, id)

    def finished_runs(self, id: str) -> dict[RunKey, str]:
        """The ids of an experiment's finished runs, by their keys."""
        return self._ids_by_key(id, {"finished": True})

    def keyed_runs(self, id: str) -> list[tuple[str, int]]:
        """The id and row of each of an experiment's runs, in the order in which they were stored."""
        return self._select("SELECT id, row FROM runs WHERE experiment = ? ORDER BY seq", [id])

    def failed_runs(self, id: str) -> dict[RunKey, str]:
        """The ids of an experiment's runs that ended in an error and have not been sent again."""
        return self._ids_by_key(id, {"outcome": ["error", "fallback"], "finished": False, "replaced": False})

    def left_out(self, id: str) -> list[LeftOutRun]:
        """The experiment's `failed_runs`, which its figures leave out, with their inputs and errors."""
        runs = ((key, self.get(run_id)) for key, run_id in self.failed_runs(id).items())
        return [
            LeftOutRun(key, run.id, _preview(without_labels(run.input)), run.error or "") for key, run in runs
        ]

    def count_as_trials(self, ids: Iterable[str]) -> None:
        """Take runs out of their experiment, which will send them again. They stay in the history."""
        with self._database.writing() as connection:
            connection.execute(
                "UPDATE runs SET trial = 1, experiment = NULL WHERE id IN (SELECT value FROM json_each(?))",
                [json.dumps(list(ids))],
            )

    def reusable_runs(
        self, digests: Iterable[str], *, experiment: str | None = None, trial: bool | None = None
    ) -> dict[str, str]:
        """For each of these digests that a finished run has, the id of the newest such run."""
        where, arguments = where_clause({"finished": True, "experiment": experiment, "trial": trial})
        statement = (
            f"SELECT digest, id FROM runs {where} AND digest IN (SELECT value FROM json_each(?)) ORDER BY seq"
        )
        return dict(self._select(statement, [*arguments, json.dumps(list(digests))]))

    def runs_with(self, digests: Iterable[str]) -> list[tuple[str, str, bool]]:
        """Each run that has one of these digests: the digest, its id, and whether it is finished."""
        statement = "SELECT digest, id, finished FROM runs WHERE digest IN (SELECT value FROM json_each(?))"
        return self._select(f"{statement} ORDER BY seq", [json.dumps(list(digests))])

    def run_rows(self, *, values: bool = False, **filters: Unpack[Filters]) -> RunColumns:
        """One row per run, oldest first. `values` adds the columns `value` and `expected`.

        Runs of one input share an `input_id`. Rates should count only `finished` runs.
        """
        names = (
            "id, started, recipe, snapshot, model, outcome, finished, scripted, experiment, variant, "
            "row, repeat, input_id, attempts, requests, prompt_tokens, completion_tokens, "
            "prompt_tokens + completion_tokens AS tokens, cost, seconds, reused_from, cached_tokens"
        )
        if values:
            names += ", value, expected"
        return self._columns(names, "JOIN results ON run = seq" if values else "", filters)

    def inputs(self, **filters: Unpack[Filters]) -> dict[str, dict[str, Any]]:
        """Each distinct input row by its `input_id`, in the order of the input table."""
        where, arguments = where_clause(filters, for_statistics=True)
        firsts = f"SELECT input_id, min(seq) AS seq, min(row) AS row FROM runs {where} GROUP BY input_id"
        statement = f"SELECT input_id, input FROM ({firsts}) JOIN contents ON run = seq ORDER BY row, seq"
        return {id: json.loads(row) for id, row in self._select(statement, arguments)}

    def attempt_rows(self, *, texts: bool = False, **filters: Unpack[Filters]) -> RunColumns:
        """One row per attempt, numbered from 1. `texts` adds the reply's `text`."""
        names = (
            "id AS run, attempt, kind, verdict, parsed_by, fixed_by, finish_reason, attempts.requests, tokens"
            ", model, started"
        )
        if texts:
            return self._columns(f"{names}, text", _ATTEMPTS + _REPLIES, filters)
        return self._columns(names, _ATTEMPTS, filters)

    def problem_rows(self, **filters: Unpack[Filters]) -> RunColumns:
        """One row per reply, cause and path (`[*]` for any index), with a count and the first message."""
        names = "id AS run, attempt, cause, path, message, count"
        return self._columns(names, "JOIN problems ON run = seq", filters)

    def change_rows(self, **filters: Unpack[Filters]) -> RunColumns:
        """One row per reply, stage and kind of change, with a count."""
        return self._columns("id AS run, attempt, stage, kind, count", "JOIN changes ON run = seq", filters)

    def replies(self, **filters: Unpack[Filters]) -> Iterator[SavedReply]:
        """Every reply that went through the pipeline, oldest first, without holding them all in memory."""
        where, arguments = where_clause(filters, for_statistics=True)
        statement = (
            "SELECT id, attempt, text, finish_reason, snapshot, model, tokens, input, expected, "
            "started, variant, iif(runs.requests = 1, prompt_tokens, NULL), "
            "iif(runs.requests = 1, completion_tokens, NULL) "
            f"FROM runs {_ATTEMPTS}{_REPLIES} JOIN contents ON contents.run = seq "
            f"JOIN results ON results.run = seq {where} ORDER BY seq, attempt"
        )

        @lru_cache(maxsize=256)
        def schema_and_recipe(snapshot: int) -> tuple[dict[str, Any] | None, str]:
            recipe = self.recipe(snapshot)
            return recipe.json_schema, json.dumps(recipe.to_dict())

        with (
            self._database.reading() as connection,
            closing(connection.execute(statement, arguments)) as rows,
        ):
            for line, cells in enumerate(rows, 1):
                run, attempt, text, reason, snapshot, model, tokens, row, right, *rest = cells
                started, variant, prompt_tokens, completion_tokens = rest
                schema, recipe = schema_and_recipe(snapshot)
                yield SavedReply(
                    to_text(text),
                    reason,
                    line=line,
                    id=reply_id(run, attempt),
                    schema=schema,
                    input=attachments.with_files(self._database, json.loads(row)),
                    expected=json.loads(right),
                    model=model,
                    prompt_tokens=prompt_tokens,
                    completion_tokens=completion_tokens,
                    tokens=tokens,
                    time=datetime.fromisoformat(started),
                    variant=variant,
                    run_id=run,
                    attempt=attempt,
                    recipe=recipe,
                )

    def recorded_requests(self, **filters: Unpack[Filters]) -> Iterator[RecordedRequest]:
        """The requests that the proxy recorded, oldest first, without holding them all in memory."""
        where, arguments = where_clause(filters | {"recorded": True})
        statement = (
            "SELECT id, started, (SELECT body FROM snapshots WHERE snapshots.seq = snapshot), body "
            f"FROM runs JOIN contents ON run = seq {where} ORDER BY seq"
        )
        with (
            self._database.reading() as connection,
            closing(connection.execute(statement, arguments)) as rows,
        ):
            for id, started, snapshot, body in rows:
                call = unpack_body(snapshot, body)["call"]
                yield RecordedRequest(id, datetime.fromisoformat(started), call["api"], call["body"])

    def _ids_by_key(self, experiment: str, filters: Filters) -> dict[RunKey, str]:
        where, arguments = where_clause(filters | {"experiment": [experiment]})
        rows = self._select(f"SELECT id, variant, row, repeat FROM runs {where} ORDER BY seq", arguments)
        return {
            RunKey(experiment=experiment, variant=name, row=row, repeat=n): id for id, name, row, n in rows
        }

    def _delete(self, condition: str, argument: str, experiment: str | None = None) -> int:
        """An experiment holds its inputs, so it goes with its last run, unless it is still running."""
        with self._database.writing() as connection:
            found = connection.execute(f"SELECT DISTINCT experiment FROM runs WHERE {condition}", [argument])
            affected = {experiment, *(id for (id,) in found)}
            deleted = connection.execute(f"DELETE FROM runs WHERE {condition}", [argument]).rowcount
            connection.execute("DELETE FROM snapshots WHERE seq NOT IN (SELECT snapshot FROM runs)")
            connection.execute("DELETE FROM former_states WHERE digest NOT IN (SELECT digest FROM snapshots)")
            connection.execute("DELETE FROM kept_parts")  # They may hold the text of a deleted run.
            # Deleting every run also removes the experiments that never had one.
            is_emptied = deleted and not connection.execute("SELECT 1 FROM runs").fetchone()
            for (id,) in connection.execute(_EXPERIMENTS_WITHOUT_RUNS).fetchall():
                if (is_emptied or id in affected) and not self.is_running(id):
                    connection.execute("DELETE FROM experiments WHERE id = ?", [id])
            attachments.delete_unused(connection, uploads_too=bool(is_emptied))
        self._database.erase_deleted()
        return deleted

    def _select(self, statement: str, arguments: Sequence[Any] = ()) -> list[Any]:
        with self._database.reading() as connection:
            return connection.execute(statement, arguments).fetchall()

    def _columns(self, names: str, joins: str, filters: Filters) -> RunColumns:
        where, arguments = where_clause(filters, for_statistics=True)
        with self._database.reading() as connection:
            cursor = connection.execute(f"SELECT {names} FROM runs {joins} {where} ORDER BY seq", arguments)
            rows = cursor.fetchall()
        columns = {name: [row[index] for row in rows] for index, (name, *_) in enumerate(cursor.description)}
        for name in columns.keys() & {"value", "expected"}:  # One long text is parsed sooner than many.
            columns[name] = json.loads(b"[" + b",".join(columns[name]) + b"]")
        for name in columns.keys() & _READERS:
            columns[name] = list(map(_READERS[name], columns[name]))
        return columns


_EXPERIMENTS_WITHOUT_RUNS = (
    "SELECT id FROM experiments WHERE NOT EXISTS (SELECT 1 FROM runs WHERE experiment = experiments.id)"
)
_ATTEMPTS = "JOIN attempts ON attempts.run = seq"
_REPLIES = " JOIN replies USING (run, attempt)"
_READERS: dict[str, Callable[[Any], Any]] = {
    "started": datetime.fromisoformat,
    "finished": bool,
    "scripted": bool,
    "text": to_text,
}


@lru_cache(maxsize=16)
def _read_recipe(snapshot: bytes) -> Recipe:
    return Recipe.from_dict(json.loads(snapshot))


def _preview(row: Mapping[str, Any]) -> str:
    cells = as_written(row)
    if list(cells.values()).count(cells.get("id")) > 1:  # A document's id is its name.
        cells = {name: cell for name, cell in cells.items() if name != "id"}
    return shorten(" · ".join(map(str, cells.values())), 200)

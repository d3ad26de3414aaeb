"""The newest part of a large history, for figures that must be drawn at once."""

from workbench.history.store import Columns, Filters, History, _where


class Recent(History):
    """The same file. Its columns for statistics hold only the last `runs` runs that fit the filters."""

    def __init__(self, history: History, runs: int) -> None:
        super().__init__(history.path)
        self._runs = runs

    def _columns(self, names: str, joins: str, filters: Filters) -> Columns:
        where, arguments = _where(filters)
        statement = f"SELECT seq FROM runs {where} ORDER BY seq DESC LIMIT 1 OFFSET ?"
        [(last_left_out,)] = self._select(statement, [*arguments, self._runs]) or [(0,)]
        return super()._columns(names, f"{joins} JOIN (SELECT 1) ON seq > {last_left_out}", filters)

"""A label that could mean two numbers or dates is read as its column shows."""

import json
from pathlib import Path

import pytest

from workbench import Report, WorkbenchError, evaluate
from workbench.files.labels import write_label

NUMBER, INTEGER, DATE = {"type": "number"}, {"type": "integer"}, {"type": "string", "format": "date"}
TAGS = {"type": "array", "items": {"enum": ["late", "fee", "a, b"]}}


def table(write, field, cells):
    schema = {"type": "object", "properties": {"value": field}, "required": ["value"]}
    write("bill.yaml", json.dumps({"name": "bill", "prompt": {"instructions": "Read."}, "schema": schema}))
    lines = [f'{at};"{cell}"\n' for at, cell in enumerate(cells)]
    write("bills.csv", "input;expected.value\n" + "".join(lines))


def evaluated(server, values):
    server.default = lambda request: json.dumps({"value": values[int(request["messages"][-1]["content"])]})
    return evaluate("bill.yaml", "bills.csv", model="scripted", base_url=server.url, fresh=True)


@pytest.mark.parametrize(
    ("field", "cells", "right", "misread"),
    [
        (NUMBER, ["1.500", "2.000,50", "750"], [1500, 2000.5, 750], 1.5),
        (NUMBER, ["1.125 €", "1.980,10 €"], [1125, 1980.1], 1.125),
        (NUMBER, ["1,500", "0,25"], [1.5, 0.25], 1500),
        (NUMBER, ["1.500", "0.750"], [1.5, 0.75], 1500),
        (NUMBER, ["1,500", "20.25"], [1500, 20.25], 1.5),
        (NUMBER, ["1.125", "3"], [1.125, 3], 1125),
        (INTEGER, ["12.000", "750"], [12000, 750], 12),
        (DATE, ["03/04/2026", "25/04/2026"], ["2026-04-03", "2026-04-25"], "2026-03-04"),
        (
            DATE,
            ["3/4/2026", "4/25/2026", "2026-01-02"],
            ["2026-03-04", "2026-04-25", "2026-01-02"],
            "2026-04-03",
        ),
        (DATE, ["3/4/26", "4/25/26", "25-Aug-26"], ["2026-03-04", "2026-04-25", "2026-08-25"], "2026-04-03"),
        (NUMBER, ["EUR 12,50", "EUR 1.500"], [12.5, 1500], 1250),
        (TAGS, ["late; Fee", "fee", "a, b"], [["late", "fee"], ["fee"], ["a, b"]], ["late"]),
        ({"type": "string"}, ["1.500", "2,5"], ["1.500", "2,5"], "1.6"),
    ],
)
def test_the_column_settles_a_label(write, server, field, cells, right, misread):
    table(write, field, cells)
    assert evaluated(server, right).variants[0].right == 1
    assert Report.from_history(recipe="bill").variants[0].right == 1
    assert evaluated(server, [misread, *right[1:]]).variants[0].right == pytest.approx(1 - 1 / len(cells))


def test_stored_runs_keep_the_reading_when_the_table_is_gone(write, server):
    table(write, NUMBER, ["1.500", "2.000,50"])
    evaluated(server, [1500, 2000.5])
    Path("bills.csv").unlink()
    assert Report.from_history(recipe="bill").variants[0].right == 1


@pytest.mark.parametrize(
    "cells",
    [["1.500", "750"], ["1.500", "2,5", "3.25"], ["1.125", "4,5"], ["1,125", "2,375"], ["1,125 €", "2 €"]],
)
def test_a_number_that_the_column_does_not_settle_is_refused_before_sending(write, server, cells):
    table(write, NUMBER, cells)
    with pytest.raises(
        WorkbenchError, match=f"expected.value has '{cells[0]}', whose mark may start the decimals"
    ):
        evaluated(server, [])
    assert not server.requests


def test_a_corrected_label_is_written_with_the_decimal_mark_of_the_table(write, server):
    table(write, NUMBER, ["1.500", "2.000,50", "7"])
    write_label(Path("bills.csv"), {"input": "2"}, {"value": 1.125})
    assert evaluated(server, [1500, 2000.5, 1.125]).variants[0].right == 1


def test_a_short_year_of_no_certain_century_is_refused(write, server):
    table(write, DATE, ["25-Aug-55"])
    with pytest.raises(WorkbenchError, match="not one certain date"):
        evaluated(server, [])


def test_a_label_in_another_case_suits_several_variants(write, server):
    table(write, {"enum": ["Billing", "Sales"]}, ["billing"])
    server.default = '{"value": "Billing"}'
    report = evaluate("bill.yaml", "bills.csv", model=["a", "b"], base_url=server.url)
    assert [variant.right for variant in report.variants] == [1, 1]

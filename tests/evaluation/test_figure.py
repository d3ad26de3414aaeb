import pytest

from workbench import evaluate


def test_the_figure_shows_the_reports_own_shares():
    report = evaluate(["booking", "booking-nearest"], "booking")
    figure = report.figure()
    whole, *fields = figure.layout.yaxis.ticktext
    assert "every field" in whole
    for variant, marks in zip(report.variants, figure.data, strict=True):
        drawn = {round(row): share for row, share in zip(marks.y, marks.x, strict=True)}
        shares = [variant.right, *(variant.fields[f"$.{name}"].right for name in fields)]
        assert marks.name == variant.name
        assert [drawn[row] for row in range(len(shares))] == pytest.approx(shares)
        assert all(marks.error_x.array)


def test_a_report_with_nothing_scored_has_an_empty_figure(write):
    rows = [{"input": "Rain?"}, {"input": "Snow?", "expected": {"city": None}}]
    report = evaluate("weather.yaml", rows, replies=[{"input": "Rain?", "text": "{}"}])
    assert not report.figure().data

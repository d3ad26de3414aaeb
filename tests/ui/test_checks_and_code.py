"""The check builder, the Code dialog and the notebook cells, as a user meets them."""

import json

import pytest

from tests.support.playground_page import add_lines, downloaded, send, start
from tests.support.runs import GOOD, SCHEMA, TOO_HIGH, small_recipe
from workbench import History, evaluate

pytestmark = pytest.mark.slow

INVOICE = """\
class Line(BaseModel):
    amount: float

class Invoice(BaseModel):
    lines: list[Line]
    total: float

    @model_validator(mode="after")
    def adds_up(self):
        assert sum(line.amount for line in self.lines) == self.total
        return self
"""
SHORT, WHOLE = (json.dumps({"lines": [{"amount": amount}], "total": 120}) for amount in (90, 120))


def run_shown(tab):
    """Run the first block of code on the page, and return its variables."""
    names = {"__name__": "__main__"}
    exec(tab.app.code[0].value, names)
    return names


def test_a_pasted_validator_is_reported_once_and_becomes_a_check(open_tab, server):
    tab = start(open_tab(), server).write("Schema", INVOICE)
    assert tab.text.count("the validator Invoice.adds_up") == 1
    tab.click("Write it as a check").set("The sum of", ["lines[*].amount"])
    assert tab.widget("equals").options == ["total"]
    tab.set("equals", "total").click("Add the check")
    assert "never run" not in tab.text
    assert "    # def adds_up(self):" in tab.editor("Schema")
    assert "total == sum(lines.map(item, item.amount))" in tab.open("Repair and checks").editor("Checks")
    server.say(SHORT, WHOLE)
    assert send(tab) == ["retried"]
    assert "lines add up to 90, not 120" in server.requests[-1]["messages"][-1]["content"]
    assert (tab.click("Undo").editor("Schema"), tab.editor("Checks")) == (INVOICE, "")


def test_the_total_of_a_sum_can_be_chosen_first(open_tab, server):
    tab = start(open_tab(), server).write("Schema", INVOICE).click("Write it as a check")
    tab.set("equals", "total").set("The sum of", ["lines[*].amount"])
    assert tab.widget("equals").value == "total"
    assert len(tab.click("Add the check").workspace.recipe.checks) == 1


def test_the_fallback_starts_from_the_schema_and_a_split_can_be_set(open_tab, server):
    tab = start(open_tab(), server).write("Schema", INVOICE).open("Retries and fallback")
    tab.click("Add a fallback").open("Examples and context").write("Split long inputs", "tokens: 4000")
    recipe = downloaded(tab)
    assert (recipe.fallback.template, recipe.split.tokens) == ({"lines": [], "total": 0}, 4000)


def test_the_code_has_the_last_prompt_and_the_users_class_and_no_input(open_tab, server):
    tab = start(open_tab(), server).write("Schema", INVOICE).write("Instructions", "The last prompt.")
    add_lines(tab, "A private invoice")
    server.default = WHOLE
    answer = run_shown(tab.click("Code"))["answer"]
    assert (type(answer).__name__, answer.total) == ("Invoice", 120)
    assert server.requests[-1]["messages"][0]["content"].startswith("The last prompt.")
    assert len(tab.app.code) == 5
    assert not any("private" in block.value for block in tab.app.code)


def test_the_notebook_cells_give_the_runs_on_screen(open_tab, server):
    recipe = small_recipe(name='it\'s "mine"\n', retry__attempts=1)
    rows = [{"input": text, "expected.score": 1} for text in ("One", "Two")]
    for each, replies in ((small_recipe(), [GOOD, GOOD]), (recipe, [GOOD, TOO_HIGH])):
        server.say(*replies)
        evaluate(each, rows, model="m", base_url=server.url, history=History(), progress=False)
    result = run_shown(open_tab("failures").open("Notebook"))["result"]
    assert (result.valid, result.rejected) == (1, 1)
    (variant,) = run_shown(open_tab("experiments").open("Notebook"))["report"].variants
    assert (variant.recipe.name, variant.usable) == (recipe.name, 0.5)


@pytest.mark.parametrize(
    ("source", "total"), [("Recorded from a real model: order", 80), ("Example log", 60)]
)
def test_the_notebook_cell_of_an_example_runs(open_tab, source, total):
    assert (
        run_shown(open_tab("failures").set("Replies from", source).open("Notebook"))["result"].total == total
    )


def test_the_notebook_cell_of_a_log_checks_it_by_the_schema_on_screen(open_tab, tmp_path):
    (log := tmp_path / "it's a log.jsonl").write_text(
        "".join(json.dumps({"text": each}) + "\n" for each in (GOOD, TOO_HIGH))
    )
    tab = open_tab("failures").click("Import a log")
    tab.widget("its path on this machine").set_value(str(log))
    tab.click("Read").set("Checked by", "I paste").write("Schema or recipe", json.dumps(SCHEMA))
    result = run_shown(tab.open("Notebook"))["result"]
    assert (result.valid, result.rejected) == (1, 1)

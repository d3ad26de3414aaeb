"""Each built check is judged by the real pipeline, on values that must pass and values that must fail."""

from datetime import UTC, datetime

import pytest

from workbench import Recipe, WorkbenchError
from workbench.recipes.check_builder import in_the_input, not_after, one_of, schema_fields, sum_equals
from workbench.recipes.editor_texts import apply_texts, text_of
from workbench.recipes.fallback import fill_fallback, starting_fallback
from workbench.schema.keywords import unchecked_constraints
from workbench.schema.load import read_schema, without_validator

NUMBER, TEXT = {"type": "number"}, {"type": "string"}
ODD_KEYS = [
    "unit-price",
    "in",
    "self",
    "root",
    "item",
    "type",
    "input",
    "size",
    "sum",
    "합계",
    "_start",
    "",
    "1st",
]
ODD_KEYS += ['a"b\\c', "a.b", "{{ x }}", "it's\n"]
INVOICE = """\
class Line(BaseModel):
    amount: Decimal
    shipped: date | None = None

class Invoice(BaseModel):
    lines: list[Line]
    tax: float | None = None
    total: float
    due: date

    @model_validator(mode="after")
    def adds_up(self):
        assert sum(line.amount for line in self.lines) == self.total

        return self
"""


def record(properties, required=True):
    return {"type": "object", "properties": properties, "required": list(properties) if required else []}


def items(schema):
    return {"type": "array", "items": schema}


def nullable(schema):
    return {"anyOf": [schema, {"type": "null"}]}


def fields_of(schema):
    return schema_fields(Recipe.from_dict({"schema": schema}))


def judge(schema, check):
    """Gives the message for a value that fails, and None for one that passes."""
    pipeline = Recipe.from_dict({"schema": schema, "checks": [check]}).pipeline().with_input("Paid to Acme")

    def verdict(value):
        messages = [problem.message for problem in pipeline.validate(value).problems]
        assert not any("cannot be evaluated" in message for message in messages), (messages, check)
        return messages[0] if messages else None

    return verdict


def test_a_plain_sum_reads_as_a_person_would_write_it_and_shows_its_numbers():
    schema = record({"lines": items(record({"amount": NUMBER})), "total": NUMBER})
    check = sum_equals([fields_of(schema)["lines[*].amount"]], fields_of(schema)["total"])
    assert check["expression"] == "total == sum(lines.map(item, item.amount))"
    verdict = judge(schema, check)
    assert verdict({"lines": [{"amount": 0.1}, {"amount": 0.2}], "total": 0.3}) is None
    assert verdict({"lines": [{"amount": 90}], "total": 120}).endswith("lines add up to 90, not 120.")


def test_a_sum_of_several_parts_with_decimals_and_an_optional_one():
    fields = fields_of(schema := read_schema(INVOICE.replace("Decimal", "float | str")))
    verdict = judge(schema, sum_equals([fields["lines[*].amount"], fields["tax"]], fields["total"]))
    value = {"lines": [{"amount": "10.10"}, {"amount": 5}], "total": 15.1, "due": "2031-01-01"}
    assert [verdict(value), verdict(value | {"tax": None}), verdict(value | {"tax": 1, "total": 16.1})] == [
        None
    ] * 3
    assert verdict(value | {"tax": 2}).endswith("total is 15.1, not 17.1.")


@pytest.mark.parametrize("required", [True, False])
@pytest.mark.parametrize("key", ODD_KEYS)
def test_any_key_can_be_used_in_each_kind_of_check(key, required):
    schema = record({key: NUMBER, "rows": items(record({key: NUMBER}, required))}, required)
    total, part = fields_of(schema).values()
    for check in (sum_equals([part], total), not_after(part, total), one_of(part, ["2", "1.5"])):
        verdict = judge(schema, check)
        assert verdict({key: 3.5, "rows": [{key: 2.0}, {key: 1.5}]}) is None
        assert verdict({key: 3.5, "rows": [{key: 2}, {key: 4}]})
        assert required or verdict({"rows": [{}]}) is None
    verdict = judge(schema := record({key: TEXT}, required), in_the_input(*fields_of(schema).values()))
    assert (verdict({key: "Acme"}), bool(verdict({key: "Harbor"}))) == (None, True)


def test_a_total_in_a_list_is_checked_in_each_item_whatever_is_absent_or_null():
    line = nullable(record({"price": nullable(NUMBER)}, required=False))
    group = record(
        {"lines": nullable(items(line)), "sums": nullable(record({"net": NUMBER}))}, required=False
    )
    fields = fields_of(schema := record({"groups": items(nullable(group)), "total": NUMBER}))
    price, net = fields["groups[*].lines[*].price"], fields["groups[*].sums.net"]
    assert not fields["total"].can_add_up_to(net)
    groups = [None, {}, {"lines": None, "sums": None}]
    groups.append({"lines": [None, {}, {"price": None}, {"price": 2}], "sums": {"net": 2}})
    for check in (sum_equals([price], net), sum_equals([price], fields["total"])):
        assert judge(schema, check)({"groups": groups, "total": 2}) is None
        assert judge(schema, check)(
            {"groups": [*groups, {"lines": [{"price": 1}], "sums": {"net": 2}}], "total": 2}
        )


def test_fields_are_found_in_a_root_list_a_union_and_a_recursive_schema():
    union = items({"oneOf": [record({"a": NUMBER, "b": NUMBER}), record({"a": NUMBER, "c": TEXT})]})
    fields = fields_of(union)
    assert list(fields) == ["[*].a", "[*].b", "[*].c"]
    verdict = judge(union, not_after(fields["[*].a"], fields["[*].b"]))
    assert (verdict([{"a": 9, "c": ""}, {"a": 1, "b": 1}]), bool(verdict([{"a": 2, "b": 1}]))) == (None, True)
    assert "children[*].name" in fields_of(record({"name": TEXT, "children": items({"$ref": "#"})}))


@pytest.mark.parametrize(
    ("first", "second", "passes"),
    [
        ("2031-01-31", "2031-01-31", True),
        ("2031-02-01", "2031-01-31", False),
        ("2031-01-31T18:00:00Z", "2031-01-31", True),
        ("2031-01-31T10:00:00+09:00", "2031-01-31t02:00:00z", True),
        ("2031-01-31 10:00", "2031-01-31T09:00:00Z", False),
        ("09:30:00", "09:30", True),
        ("13:00", "09:30", False),
    ],
)
def test_dates_and_times_are_compared_as_such(first, second, passes):
    schema = record({"start": TEXT, "end": TEXT})
    message = judge(schema, not_after(*fields_of(schema).values()))({"start": first, "end": second})
    assert message is None if passes else f'start is "{first}", end is "{second}"' in message


def test_a_date_in_another_spelling_is_refused_and_not_compared_as_text():
    schema = record({"start": TEXT, "end": TEXT})
    pipeline = Recipe.from_dict({"schema": schema}).pipeline(checks=[not_after(*fields_of(schema).values())])
    assert "YYYY-MM-DD" in pipeline.validate({"start": "1/2/2032", "end": "3/2/2031"}).problems[0].message


@pytest.mark.parametrize(
    "path", ["$.항목[*].金額", "$..金額", "$.항목[?@.이름 == '.가나' && @.金額 > 1.5].金額"]
)
def test_a_path_may_name_a_key_in_any_script(path):
    verdict = judge({"type": "object"}, {"path": path, "expression": "self < 2"})
    assert verdict({"항목": [{"이름": ".가나", "金額": 3}]}).endswith("self is 3, not less than 2.")


def test_listed_values_stay_text():
    values = ['say "hi" \\', "{{ 1 }}", "12", "🙂"]
    verdict = judge(schema := record({"tags": items(TEXT)}), one_of(fields_of(schema)["tags[*]"], values))
    assert (verdict({"tags": values}), bool(verdict({"tags": ["1"]}))) == (None, True)
    with pytest.raises(WorkbenchError, match="is a number"):
        one_of(fields_of(record({"rate": NUMBER}))["rate"], ["7,5"])


@pytest.mark.parametrize("as_source", [True, False])
def test_a_validator_that_a_check_replaces_is_no_longer_reported(as_source):
    schema = read_schema(f"```python\n{INVOICE}```")
    text = (
        f"```python\n{INVOICE}```" if as_source else text_of(Recipe.from_dict({"schema": schema}), "schema")
    )
    (lost,) = schema.pop("x-not-checked")
    replaced = without_validator(text, lost)
    assert (read_schema(replaced), unchecked_constraints(read_schema(replaced))) == (schema, ())
    assert ("    # def adds_up(self):" in replaced) == as_source


@pytest.mark.parametrize(
    "schema",
    [
        *(Recipe.load(name).json_schema for name in ("grading", "digest", "booking")),
        read_schema(INVOICE),
        record({name: TEXT | {"format": name} for name in ("date-time", "time", "email", "uri", "uuid")}),
        record(
            {
                "a": {"type": "integer", "minimum": 1.5},
                "b": NUMBER | {"exclusiveMinimum": 0, "exclusiveMaximum": 1},
            }
        ),
        record(
            {
                "code": TEXT | {"minLength": 3, "maxLength": 3},
                "rows": items(record({"a": NUMBER})) | {"minItems": 1},
            }
        ),
        record(
            {
                "kind": {"enum": ["{{ a }}", "{% b"]},
                "next": nullable({"$ref": "#"}),
                "ok": {"type": "boolean"},
            }
        ),
        items(TEXT),
    ],
)
def test_the_starting_fallback_is_valid(schema):
    recipe = Recipe.from_dict({"schema": schema})
    recipe = recipe.edit({"fallback.template": starting_fallback(recipe)})
    assert (
        recipe.pipeline().validate(fill_fallback(recipe, {}, datetime(2031, 1, 2, tzinfo=UTC))).problems == ()
    )


def test_a_split_with_only_defaults_shows_in_its_editor_and_can_be_taken_out():
    recipe, errors = apply_texts(Recipe(), {"split": "tokens: 4000"})
    assert (errors, text_of(recipe, "split")) == ({}, "tokens: 4000\n")
    assert apply_texts(recipe, {"split": ""})[0].split is None

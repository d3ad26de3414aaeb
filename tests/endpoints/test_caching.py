import json
import re

import pytest
from genai_prices import Usage, calc_price

from tests.support.asking import ask
from tests.support.billing import Billing
from tests.support.runs import GOOD, VALUE, runs_of, small_experiment, small_recipe
from tests.support.server import Fail, Raw
from workbench import History, evaluate, run
from workbench.optimization.plan import describe_search, plan_search
from workbench.running.connection import Connection
from workbench.running.send import prepare

LONG = "".join(f"Rule {number:03}: mark each slip in the text.\n" for number in range(320))  # 3,000 tokens.
GPT, CLAUDE = "gpt-6-luna", "claude-sonnet-5-6"
MODELS = [("openai", GPT), ("openai-responses", GPT), ("anthropic-messages", CLAUDE), ("anthropic", CLAUDE)]


@pytest.fixture
def billing(server):
    server.default = Billing(GOOD)
    return server.default


@pytest.fixture
def recipe_at(point):
    def make(endpoint, model, **edits):
        point(endpoint)
        return small_recipe(**{"model__name": f"{endpoint}/{model}", "prompt__instructions": LONG, **edits})

    return make


def uncached(billing):
    return sum(sum(bill.values()) for bill in billing.bills)


@pytest.mark.parametrize(("endpoint", "model"), MODELS)
def test_twenty_inputs_cost_under_a_quarter_and_the_report_has_the_true_price(
    billing, recipe_at, endpoint, model
):
    rows = [{"input": f"Sentence {number}.", "expected": VALUE} for number in range(20)]
    evaluate(recipe_at(endpoint, model), rows)
    print(f"{endpoint}: {billing.total / uncached(billing):.3f} of plain input")
    assert billing.total < uncached(billing) / 4
    assert [bill["written"] > 0 for bill in billing.bills] == [True] + [False] * 19

    history = History()
    runs = [history.get(each.id) for each in history.search()]
    usages = [
        Usage(
            input_tokens=sum(bill.values()),
            cache_read_tokens=bill["read"],
            cache_write_tokens=bill["written"],
        )
        for bill in billing.bills
    ]
    assert sum(each.cached_tokens for each in runs) == sum(bill["read"] for bill in billing.bills)
    assert sum(each.cost for each in runs) == pytest.approx(
        float(sum(calc_price(usage, model).total_price for usage in usages))
    )


@pytest.mark.parametrize(("endpoint", "model"), MODELS)
def test_one_run_and_short_prompts_are_not_marked(server, billing, recipe_at, endpoint, model):
    recipe = recipe_at(endpoint, model)
    run(recipe, "I go.")
    runs_of(small_experiment(rows=1, a=recipe))
    runs_of(small_experiment(rows=4, a=recipe_at(endpoint, model, prompt__instructions="Grade it.")))
    assert len(server.requests) == 6
    assert "cache" not in json.dumps(server.requests)


EXAMPLES = [{"input": f"row {number}!", "output": {**VALUE, "score": number}} for number in range(6)]


@pytest.mark.parametrize(("endpoint", "model"), [MODELS[0], MODELS[2]])
@pytest.mark.parametrize(
    "prompt",
    [
        pytest.param({"examples": EXAMPLES}, id="few-shot"),
        pytest.param({"examples": EXAMPLES, "nearest_examples": 2}, id="nearest"),
        pytest.param(
            {
                "instructions": "Grade.",
                "reference": LONG,
                "examples": EXAMPLES,
                "nearest_examples": 2,
                "examples_as": "worked",
            },
            id="nearest-worked",
        ),
        pytest.param({"instructions": "Grade.", "user": LONG + "{{ input }}"}, id="in-the-user-message"),
    ],
)
def test_the_fixed_part_is_cached_wherever_it_ends(billing, recipe_at, endpoint, model, prompt):
    recipe = recipe_at(endpoint, model, **{f"prompt__{name}": value for name, value in prompt.items()})
    runs_of(small_experiment(rows=6, a=recipe))
    assert [bill["read"] > 2900 for bill in billing.bills] == [False] + [True] * 5


def test_long_inputs_that_nothing_will_read_are_not_written(billing, recipe_at):
    recipe = recipe_at("openai", GPT, prompt__instructions="Grade.", prompt__user="{{ input }}\n" + LONG)
    runs_of(small_experiment(rows=3, a=recipe))
    assert billing.total == uncached(billing)


def test_a_service_that_keeps_sending_one_prompt_starts_to_cache_it(billing, recipe_at):
    recipe = recipe_at("anthropic-messages", CLAUDE)
    for number in range(5):
        run(recipe, f"Sentence {number}.")
    assert [max(bill, key=bill.get) for bill in billing.bills] == [
        "plain",
        "plain",
        "written",
        "read",
        "read",
    ]


def test_a_recipes_own_cache_settings_are_left_alone(server, billing, recipe_at):
    recipe = recipe_at("openai", GPT, model__extra_body={"prompt_cache_options": {"mode": "implicit"}})
    runs_of(small_experiment(rows=2, a=recipe))
    assert "prompt_cache_breakpoint" not in json.dumps(server.requests)


@pytest.mark.parametrize(
    ("endpoint", "model", "refusal"),
    [
        ("azure", GPT, Fail(400, "Unknown parameter: 'prompt_cache_options'.")),
        ("anthropic", CLAUDE, Fail(404, "Not found")),
    ],
)
def test_a_server_that_refuses_the_marks_is_sent_none(server, recipe_at, endpoint, model, refusal):
    server.default = lambda body: refusal if "cache" in json.dumps(body) else GOOD
    runs = runs_of(small_experiment(rows=3, a=recipe_at(endpoint, model)))
    assert ([each.outcome for each in runs], len(server.requests)) == (["valid"] * 3, 4)


def test_a_failed_first_request_does_not_hold_up_the_rest(server, billing, recipe_at):
    server.say(Fail(400, "Bad input."))
    runs = runs_of(small_experiment(rows=3, a=recipe_at("openai", GPT)))
    assert sorted(each.outcome for each in runs) == ["error", "valid", "valid"]


def test_the_estimate_counts_the_cache(billing, recipe_at):
    sending = prepare(small_experiment(rows=20, a=recipe_at("anthropic", CLAUDE)), Connection())
    estimate = sending.estimate
    cost = sum(each.cost for each in sending.send().runs.values())
    assert "of them cached" in estimate
    assert f"about ${cost:.2f}," in estimate


def test_a_searchs_estimate_counts_the_cache(recipe_at):
    rows = [{"input": f"Sentence {number}.", "expected": VALUE} for number in range(60)]
    sentence = describe_search(plan_search(recipe_at("anthropic", CLAUDE), rows, Connection(), budget=500))[0]
    dollars = float(re.search(r"\$([\d.]+)\.", sentence)[1])
    plain = float(calc_price(Usage(input_tokens=3000), CLAUDE).total_price) * 500
    assert "read from the cache" in sentence
    assert plain / 20 < dollars < plain / 3


def chat_body(**fields):
    choice = {"message": {"content": "1"}, "finish_reason": "stop"}
    return {"choices": [choice], "usage": {"prompt_tokens": 100_000, "completion_tokens": 1000}, **fields}


def claude_body(**usage):
    usage = {"input_tokens": 100_000, "output_tokens": 1000, **usage}
    return {"content": [{"type": "text", "text": "1"}], "stop_reason": "end_turn", "usage": usage}


ONE_HOUR = {"cache_creation_input_tokens": 100_000, "cache_creation": {"ephemeral_1h_input_tokens": 100_000}}


@pytest.mark.parametrize(
    ("model", "body", "usage", "context"),
    [
        (GPT, chat_body(service_tier="flex"), {}, {"service_tier": "flex"}),
        (GPT, chat_body(service_tier="priority"), {}, {"service_tier": "priority"}),
        ("claude-opus-5-5", claude_body(speed="fast"), {}, {"speed": "fast"}),
        (
            CLAUDE,
            claude_body(input_tokens=0, **ONE_HOUR),
            {"cache_write_tokens": 100_000, "cache_write_1h_tokens": 100_000},
            None,
        ),
        (
            CLAUDE,
            claude_body(input_tokens=0, cache_read_input_tokens=100_000),
            {"cache_read_tokens": 100_000},
            None,
        ),
    ],
    ids=["flex", "priority", "fast", "one-hour-write", "all-cached"],
)
def test_costs_equal_the_price_lists_own(server, point, model, body, usage, context):
    endpoint = "openai" if model == GPT else "anthropic-messages"
    point(endpoint)
    server.say(Raw(body))
    tokens = {"input_tokens": 100_000, "output_tokens": 1000}
    right = calc_price(Usage(**tokens, **usage), model, price_context=context).total_price
    assert right != calc_price(Usage(**tokens), model).total_price
    assert ask(f"{endpoint}/{model}").cost == float(right)

import pytest

from tests.support.runs import GOOD, TOO_HIGH, VALUE, send, small_recipe
from tests.support.server import Say
from workbench import WorkbenchError
from workbench.recipes.lookups import MAX_ROUNDS

TOOLS = [{"name": "rubric", "description": "A rubric.", "table": {"Tense": {"points": 5}, "Order": "Two."}}]
LOOK = Say(lookups=[("rubric", {"key": "Tense"})])


def results(request):
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]


@pytest.mark.parametrize("mode", ["text", "tool"])
def test_every_round_trip_counts_and_results_outlive_a_retry(server, mode):
    result = send(server, LOOK, TOO_HIGH, GOOD, recipe=small_recipe(tools=TOOLS, model__mode=mode))
    assert (result.outcome, result.requests, result.tokens) == ("retried", 3, 45)
    assert [len(attempt.exchanges) for attempt in result.attempts] == [2, 1]
    assert results(server.requests[2]) == list(result.exchanges[0].lookup_results) == ['{"points": 5}']


@pytest.mark.parametrize(
    ("call", "answer"),
    [
        pytest.param(("rubric", {"key": "order"}), "Two.", id="another-case"),
        pytest.param(
            ("rubric", {"key": "x"}), 'There is no entry "x". The keys are: Tense, Order', id="no-entry"
        ),
        pytest.param(("rubric", {"key": []}), 'Give one string argument, "key".', id="wrong-argument"),
        pytest.param(("rubric", '{"key": '), "The arguments must be one JSON object.", id="broken-arguments"),
        pytest.param(("web", {}), 'There is no tool "web". The tools are: rubric.', id="no-tool"),
    ],
)
def test_a_slip_in_a_look_up_is_answered(server, call, answer):
    result = send(server, Say(lookups=[call]), GOOD, recipe=small_recipe(tools=TOOLS))
    assert (result.outcome, results(server.requests[1])) == ("valid", [answer])


def test_a_model_that_only_looks_up_loses_its_tools(server):
    server.default = LOOK
    result = send(server, recipe=small_recipe(tools=TOOLS))
    assert (result.outcome, result.requests) == ("failed", MAX_ROUNDS + 2)
    assert ["tools" in request for request in server.requests] == [True] * MAX_ROUNDS + [False] * 2


def test_look_ups_spend_the_budget(server):
    server.default = LOOK
    result = send(server, recipe=small_recipe(tools=TOOLS, retry__request_budget=2))
    assert (result.outcome, result.attempts, len(result.unfinished), len(server.requests)) == (
        "failed",
        (),
        2,
        2,
    )


def test_callables_are_described_by_their_signatures_and_get_checked_arguments(server):
    def rate(currency: str, days: int = 1):
        """An exchange rate."""
        return {currency: days}

    async def clock():
        return "noon"

    calls = [("rate", {"currency": "EUR", "days": "3"}), ("rate", {"days": 1}), ("clock", {})]
    result = send(server, Say(lookups=calls), GOOD, tools=[rate, clock])
    assert result.value == VALUE
    offered = server.requests[0]["tools"][0]["function"]
    assert (offered["description"], offered["parameters"]["required"]) == ("An exchange rate.", ["currency"])
    assert results(server.requests[1]) == [
        '{"EUR": 3}',
        "Wrong arguments. currency: Missing required argument",
        "noon",
    ]


def test_a_callable_s_own_exception_is_the_caller_s(server):
    def broken():
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        send(server, Say(lookups=[("broken", {})]), tools=[broken])


def rubric(key: str): ...
def positional(key: str, /): ...


@pytest.mark.parametrize(
    ("tool", "message"),
    [
        pytest.param(lambda: 1, "plain ASCII name", id="lambda"),
        pytest.param(rubric, "already in use", id="same-name-as-a-table"),
        pytest.param(positional, "positional-only", id="positional-only"),
    ],
)
def test_an_unusable_callable_is_refused(server, tool, message):
    with pytest.raises(WorkbenchError, match=message):
        send(server, recipe=small_recipe(tools=TOOLS), tools=[tool])

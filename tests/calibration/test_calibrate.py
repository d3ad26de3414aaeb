"""Calibration through the public names. Every reply here is scripted."""

import json
import random
from dataclasses import replace
from typing import Literal

import openai
import pytest
from pydantic import BaseModel, field_validator
from typer.testing import CliRunner

from tests.support.cli import workbench
from tests.support.proxy import start_proxy
from tests.support.server import Fail, Raw
from workbench import History, Recipe, WorkbenchError, calibrate, evaluate, run
from workbench.calibration.queue import label_from_queue, queue_labels, review_queue, sample_error
from workbench.cli.app import app
from workbench.core.messages import SavedReply
from workbench.endpoints.limits import Limits
from workbench.errors import InputError
from workbench.recipes.lint import lint
from workbench.running.records import RecordedCall

__all__ = ["start_proxy"]

TOPICS = {
    "billing": "invoice charge refund payment receipt price",
    "login": "password account locked reset username code",
    "delivery": "parcel courier late tracking address box",
}
RECIPE = Recipe.from_dict(
    {
        "name": "triage",
        "model": {"name": "small"},
        "prompt": {"instructions": "Choose the team."},
        "schema": {"type": "object", "properties": {"team": {"enum": list(TOPICS)}}, "required": ["team"]},
        "retry": {"attempts": 1},
    }
)


def tickets(number, seed=0, wrong=0.2):
    """Rows, and replies of which a share names a team at odds with the ticket's words."""
    draw = random.Random(seed)
    rows, replies = [], []
    for position in range(number):
        team = draw.choice(list(TOPICS))
        words = draw.sample(TOPICS[team].split(), 3) + ["".join(draw.choices("abcdefgh", k=7)) for _ in "ab"]
        given = draw.choice([each for each in TOPICS if each != team]) if draw.random() < wrong else team
        rows.append({"id": position, "input": " ".join(words), "expected": {"team": team}})
        replies.append({"id": position, "text": json.dumps({"team": given})})
    return rows, replies


def log(folder, replies):
    path = folder / f"log-{len(list(folder.iterdir()))}.jsonl"
    path.write_text("".join(json.dumps(each) + "\n" for each in replies))
    return path


@pytest.fixture
def policy(tmp_path):
    rows, replies = tickets(300)
    return calibrate(RECIPE, rows, replies=log(tmp_path, replies), progress=False)


def test_a_saved_recipe_keeps_its_promise_on_other_inputs(policy, tmp_path):
    policy.recipe.save(tmp_path / "triage.yaml")
    rows, replies = tickets(400, seed=1)
    [variant] = evaluate(tmp_path / "triage.yaml", rows, replies=log(tmp_path, replies)).variants

    assert Recipe.load(tmp_path / "triage.yaml") == policy.recipe
    assert len((tmp_path / "triage.yaml").read_text().splitlines()) < 60
    assert policy.verdict.endswith(
        "With 95% confidence, at most 5% of those are wrong, on inputs like these."
    )
    assert variant.accepted == pytest.approx(policy.accepted, abs=0.08)
    assert variant.accepted > 0.7
    assert variant.accepted_error <= 0.05


def test_a_run_is_accepted_or_gives_its_reason(policy, server):
    history = History()
    server.say('{"team": "login"}', '{"team": "billing"}', "no")
    right, wrong, invalid = (
        run(policy.recipe, "reset password locked", base_url=server.url, history=history) for _ in range(3)
    )

    assert (right.needs_review, right.doubts) == (False, [])
    assert [doubt.path for doubt in wrong.doubts] == ["$.team"]
    assert 'The most similar labelled inputs have the label "login".' in wrong.doubts[0].reasons
    assert invalid.needs_review
    assert history.get(wrong.id).doubts == wrong.doubts
    assert not history.get(right.id).needs_review


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"prompt.instructions": "Pick a team."}, "prompt"),
        ({"schema.properties.team.enum": [*TOPICS, "other"]}, "schema"),
        ({"model.name": "large"}, "model"),
        ({"model.temperature": 1}, "model settings"),
        ({"scoring": {"$.team": "exact"}}, "scoring"),
        ({"review.threshold": 0.99}, "review section"),
    ],
)
def test_a_change_voids_the_promise(policy, server, change, named):
    server.say('{"team": "login"}')
    result = run(policy.recipe.edit(change), "reset password locked", base_url=server.url)

    assert result.needs_review
    assert result.doubts[0].reasons[0].startswith(f"The promise is void: the {named} changed")
    new_findings = set(lint(policy.recipe.edit(change))) - set(lint(policy.recipe))
    assert [finding.location for finding in new_findings] == [("review",)]


def test_the_run_command_says_which_answers_need_review_and_why(policy, server, tmp_path):
    policy.recipe.edit({"model.temperature": 1}).save(tmp_path / "void.yaml")
    server.default = '{"team": "login"}'
    command = ["run", tmp_path / "void.yaml", "--input", "reset password", "--base-url", server.url]
    [line] = workbench(*command, "--json").lines
    assert (line["needs_review"], line["doubts"][0]["path"]) == (True, "$")
    assert "Review $: The promise is void" in workbench(*command).err


def has_team(value):
    return bool(value["team"])


def opening_hours(team: str) -> str:
    """When a team works."""
    return "always"


class Ticket(BaseModel):
    team: Literal["billing", "login", "delivery"]


class MovedTicket(Ticket):
    @field_validator("team")
    @classmethod
    def move(cls, team):
        return "billing"


def test_the_promise_covers_only_the_python_code_that_it_was_calibrated_with(tmp_path, server):
    rows, replies = tickets(70, wrong=0)
    code = {"checks": [has_team, lambda value: value["team"] not in {"a", "b"}], "schema": Ticket}
    calibrate(RECIPE, rows, replies=log(tmp_path, replies), **code).recipe.save(tmp_path / "checked.yaml")
    server.default, history = '{"team": "login"}', History()

    def reasons(**changes):
        result = run(
            tmp_path / "checked.yaml", "reset", base_url=server.url, history=history, **code | changes
        )
        assert history.get(result.id).doubts == result.doubts
        return "".join(doubt.reasons[0] for doubt in result.doubts)

    assert not reasons(checks=[has_team, lambda value: value["team"] not in {"b", "a"}], schema=None)
    for change in (
        {"checks": [has_team]},
        {"checks": [has_team, lambda value: value["team"] not in {"a", "c"}]},
        {"rules": [lambda value: value | {"team": "billing"}]},
        {"tools": [opening_hours]},
        {"schema": MovedTicket},
    ):
        assert "Python rules, checks, validators or tools changed" in reasons(**change)


@pytest.mark.parametrize("stop_at", [5, 20, 25])
def test_a_stopped_chain_resumes_without_sending_anything_twice(server, stop_at):
    server.default, said = '{"team": "login"}', []
    options = {"base_url": server.url, "second_model": "large", "limits": Limits(concurrency=1)}

    class Stopper:
        def __call__(self, message):
            said.append(message)

        def count_run(self):
            if len(server.requests) >= stop_at:
                raise InputError("Stopped.")

    rows, _ = tickets(20)
    with pytest.raises(InputError, match="Stopped"):
        calibrate(RECIPE, rows, progress=Stopper(), **options)
    policy = calibrate(RECIPE, rows, resume=True, progress=False, **options)

    assert (policy.inputs, len(server.requests)) == (20, 40)
    assert not any("difference" in message for message in said)
    with pytest.raises(InputError, match="nothing to resume"):
        calibrate(RECIPE, rows, resume=True, progress=False, **options)


def test_a_chain_sends_a_corrected_row_once_to_each_model(server):
    server.default = lambda request: Fail(400) if "refused" in str(request) else '{"team": "login"}'
    options = {"base_url": server.url, "second_model": "large", "progress": False}
    rows, _ = tickets(20)
    calibrate(RECIPE, [*rows[:19], rows[19] | {"input": "refused"}], **options)
    before = len(server.requests)
    assert (calibrate(RECIPE, rows, resume=True, **options).inputs, len(server.requests) - before) == (20, 2)


def test_replies_to_another_prompt_support_no_promise(server):
    server.default, history = '{"team": "login"}', History()
    rows, older = tickets(6)[0], RECIPE.edit({"prompt.instructions": "Guess."})
    sending = {"base_url": server.url, "history": history, "progress": False}
    old, new = ([run(each, row, base_url=server.url) for row in rows] for each in (older, RECIPE))

    def logged(recipe):
        bodies = (recipe.request(row["input"], base_url=server.url) for row in rows)
        return [
            row | {"request": body, "text": server.default} for row, body in zip(rows, bodies, strict=True)
        ]

    for replies in (old, logged(older), logged(RECIPE.edit({"model.temperature": 1}))):
        with pytest.raises(InputError, match="changed since these replies"):
            calibrate(RECIPE.edit({"model.temperature": 0}), rows, replies=replies, **sending)
    assert calibrate(RECIPE, rows, replies=logged(RECIPE), **sending).inputs == 6
    mixed = calibrate(RECIPE, rows, replies=old + new[:4], **sending)
    assert (mixed.inputs, mixed.notes[0]) == (4, "Left out, for lack of a reply to this recipe: 2 inputs.")


@pytest.mark.parametrize("per", ["answer", "field"])
def test_an_input_counts_only_with_a_label_for_each_field_that_others_have(tmp_path, per):
    rows, _ = tickets(100)
    partly = [
        {"id": row["id"], "input": row["input"], "expected.team": "login"}
        | {"expected.urgent": "true" if row["id"] < 10 else ""}
        for row in rows
    ]
    replies = [{"id": row["id"], "text": '{"team": "login", "urgent": true}'} for row in rows]
    recipe = RECIPE.edit({"schema.properties.urgent": {"type": "boolean"}})
    policy = calibrate(recipe, partly, replies=log(tmp_path, replies), per=per)

    assert (policy.inputs, policy.accepted) == (10, 0)
    assert "90 inputs did not count towards the bound, for lack of a label for urgent" in policy.notes[0]


def test_too_few_labels_promise_nothing_and_say_how_many_more(tmp_path):
    rows, replies = tickets(30, wrong=0)
    policy = calibrate(RECIPE, rows, replies=log(tmp_path, replies * 10), progress=False)

    assert (policy.accepted, policy.inputs, policy.recipe.review.threshold) == (0, 30, None)
    assert "About 29 more labels" in policy.verdict
    assert policy.at(0.2).accepted == 1


def test_the_order_of_rows_changes_nothing(policy, tmp_path):
    rows, replies = tickets(300)
    assert calibrate(RECIPE, rows[::-1], replies=log(tmp_path, replies[::-1])).recipe == policy.recipe


def test_the_curve_marks_the_chosen_point(policy):
    frame = policy.frame()
    [chosen] = frame[frame["chosen"]].to_dict("records")

    assert chosen["accepted"] == policy.accepted
    assert chosen["low"] <= chosen["error"] < chosen["high"] <= 0.0501
    assert list(policy.figure().data[2].x) == list(frame["accepted"])


@pytest.mark.parametrize("arguments", [{"max_error": 5}, {"max_error": 0.0}, {"per": "row"}])
def test_a_bad_argument_is_named(arguments):
    with pytest.raises(WorkbenchError, match=next(iter(arguments))):
        calibrate(RECIPE, [], **arguments)


def bookings(number):
    """Rows, and chat completions in which only the tokens' probabilities show the wrong cities."""
    draw, rows, replies = random.Random(0), [], []
    for position in range(number):
        name, city, other = ("".join(draw.choices("abcdefgh", k=8)) for _ in range(3))
        is_wrong = draw.random() < 0.3
        rows.append(
            {"id": position, "input": f"{name}, {city}, {other}", "expected": {"name": name, "city": city}}
        )
        body = completion(name, other if is_wrong else city, -1.5 if is_wrong else -0.01)
        replies.append({"input": rows[-1]["input"], "response": body})
    return rows, replies


def completion(name, city, logprob):
    pieces = [('{"name": "', 0), (name, -0.01), ('", "city": "', 0), (city, logprob), ('"}', 0)]
    tokens = [{"token": text, "logprob": each, "bytes": list(text.encode())} for text, each in pieces]
    message = {"role": "assistant", "content": "".join(text for text, _ in pieces)}
    choice = {"index": 0, "message": message, "finish_reason": "stop", "logprobs": {"content": tokens}}
    return {"object": "chat.completion", "model": "small", "choices": [choice]}


def test_per_field_the_unsure_field_needs_review_and_so_does_a_reply_without_logprobs(tmp_path, server):
    class Booking(BaseModel):
        name: str
        city: str

    rows, replies = bookings(250)
    recipe = RECIPE.edit({"model.stream": False}).with_schema(Booking)
    policy = calibrate(recipe, rows, replies=log(tmp_path, replies), per="field")
    server.say(Raw(completion("al", "ely", -0.01)), Raw(completion("al", "ely", -1.5)))
    server.say('{"name": "al", "city": "ely"}')
    sure, unsure, bare = (
        run(policy.recipe, "al, ely, bo", base_url=server.url, schema=Booking) for _ in "abc"
    )
    [variant] = evaluate(policy.recipe, rows, replies=log(tmp_path, replies)).variants

    assert server.requests[0]["logprobs"] is True
    assert not sure.needs_review
    assert [(doubt.path, doubt.reasons[0]) for doubt in unsure.doubts] == [
        ("$.city", "The model gave this value a probability of 22%.")
    ]
    assert (
        bare.doubts[0].reasons[0] == "Calibration relied on the tokens' probabilities, which this run lacks."
    )
    assert variant.accepted == pytest.approx(policy.accepted, abs=0.03)
    assert 0.8 < variant.accepted < 0.9


def test_logprobs_are_asked_for_in_calibration_and_dropped_if_they_do_not_help(server):
    server.default = '{"team": "login"}'
    rows = [row for row in tickets(210)[0] if row["expected"]["team"] == "login"]
    policy = calibrate(RECIPE, rows, base_url=server.url, max_error=0.1, progress=False)

    assert [request["logprobs"] for request in server.requests] == [True] * len(rows)
    assert (policy.accepted, policy.recipe.model.logprobs) == (1, False)


def test_a_second_model_answers_where_the_first_is_in_doubt(tmp_path, server):
    rows, small = tickets(300)
    replies = [each | {"model": "small", "cost": 0.001} for each in small]
    replies += [
        {"id": row["id"], "text": json.dumps(row["expected"]), "model": "large", "cost": 0.01} for row in rows
    ]
    policy = calibrate(RECIPE, rows, replies=log(tmp_path, replies), second_model="large")
    history = History()
    server.say('{"team": "login"}', '{"team": "billing"}', '{"team": "login"}', '{"team": "billing"}', "no")
    easy, hard, stuck = (
        run(policy.recipe, "reset password locked", base_url=server.url, history=history) for _ in "abc"
    )

    assert policy.accepted > 0.95
    assert policy.cost_per_run == pytest.approx(0.003, abs=0.0006)
    assert "$10" in policy.chain_note
    assert [request["model"] for request in server.requests] == ["small", "small", "large", "small", "large"]
    assert (easy.requests, easy.needs_review) == (1, False)
    for each in (hard, history.get(hard.id)):
        assert (each.value, each.model, each.requests, each.needs_review) == (
            {"team": "login"},
            "large",
            2,
            False,
        )
    assert (stuck.value, stuck.needs_review) == ({"team": "billing"}, True)


def test_labels_from_the_queue_never_count_towards_the_bound(tmp_path):
    rows, replies = tickets(300)
    marked = [row | {"from_queue": "yes" if row["id"] >= 40 else ""} for row in rows]
    policy = calibrate(RECIPE, marked, replies=log(tmp_path, replies))

    assert (policy.inputs, policy.accepted) == (40, 0)


def test_the_queue_holds_doubtful_runs_and_a_sample_that_shows_a_broken_promise(policy, server):
    server.default = '{"team": "login"}'
    texts = ["parcel courier late", *(f"reset password locked {number}" for number in range(12))]
    runs = [run(policy.recipe, text, base_url=server.url) for text in texts]
    queue = review_queue(runs)
    assert (queue.doubtful, len(queue.sample)) == ([runs[0]], 10)
    compared = [run(policy.recipe, text, model="other", base_url=server.url) for text in texts]
    assert review_queue([*runs, *compared]) == queue

    label_from_queue(runs[0], {"team": "delivery"})
    for position, each in enumerate(queue.sample):
        label_from_queue(each, {"team": "billing" if position < 4 else "login"})
    found = sample_error(policy.recipe, runs)

    assert review_queue(runs) == ([], [])
    assert (found.checked, found.wrong, found.is_broken) == (10, 4, True)
    assert [row["from_queue"] for row in queue_labels(policy.recipe)] == [
        each.id for each in (runs[0], *queue.sample)
    ]


def test_the_command_writes_a_recipe_and_keeps_other_files(tmp_path):
    rows, replies = tickets(300)
    RECIPE.save(tmp_path / "triage.yaml")
    (tmp_path / "notes.txt").write_text("mine")

    def command(out):
        arguments = [
            "--inputs",
            log(tmp_path, rows),
            "--replies",
            log(tmp_path, replies),
            "--out",
            tmp_path / out,
        ]
        words = ["calibrate", tmp_path / "triage.yaml", *arguments, "--max-error", "10%", "--json"]
        return CliRunner().invoke(app, list(map(str, words)))

    first, again, refused = command("checked.yaml"), command("checked.yaml"), command("notes.txt")

    assert json.loads(first.stdout)["max_error"] == 0.1
    assert again.stdout == first.stdout
    assert Recipe.load(tmp_path / "checked.yaml").review.promise == json.loads(first.stdout)["verdict"]
    assert "not a calibrated recipe" in str(refused.exception)
    next(tmp_path.glob("checked.labelled-*.jsonl")).unlink()
    with pytest.raises(WorkbenchError, match="Keep both files in one folder"):
        Recipe.load(tmp_path / "checked.yaml")


def test_the_promise_covers_an_applications_call_only_with_the_same_prompt_and_model(policy, server):
    server.default = '{"team": "login"}'
    own = run(policy.recipe, "reset password locked", base_url=server.url)
    other = run(RECIPE.edit({"prompt.instructions": "Guess."}), "reset password locked", base_url=server.url)
    recorded = replace(own, call=RecordedCall(api="chat", body={}, status=200))

    assert not recorded.needs_review
    assert replace(recorded, model="large").needs_review
    assert "the prompt changed" in replace(recorded, attempts=other.attempts).doubts[0].reasons[0]


def test_more_labels_are_not_advised_where_a_few_show_that_all_answers_are_wrong(tmp_path):
    rows, replies = tickets(50, wrong=1)
    assert calibrate(RECIPE, rows, replies=log(tmp_path, replies), progress=False).more_labels is None


def test_calls_through_the_proxy_are_accepted_only_as_they_were_calibrated(policy, server, start_proxy):
    proxy = start_proxy(recipe=policy.recipe)
    body = policy.recipe.request("reset password locked", base_url=server.url)
    other_prompt = policy.recipe.edit({"prompt.instructions": "Guess."})
    server.default = '{"team": "login"}'
    server.say(server.default, '{"team": "billing"}')
    with openai.OpenAI(base_url=proxy.url, api_key="none") as client:
        for each in (
            body,
            body,
            body | {"model": "large"},
            other_prompt.request("reset password locked", base_url=server.url),
        ):
            client.chat.completions.create(**each)
    runs = proxy.runs()

    assert [each.needs_review for each in runs] == [False, True, True, True]
    assert "the model changed" in runs[2].doubts[0].reasons[0]
    assert "the prompt changed" in runs[3].doubts[0].reasons[0]


def test_a_second_model_that_is_always_asked_only_says_whether_it_agrees(server):
    draw = random.Random(0)
    rows = [
        {"input": "".join(draw.choices("abcdefgh", k=12)), "expected": {"team": draw.choice(list(TOPICS))}}
        for _ in range(150)
    ]
    right = {row["input"]: row["expected"]["team"] for row in rows} | {"easy": "login", "hard": "login"}
    missed = {row["input"] for row in rows[:30]} | {"hard"}

    def reply(request):
        text = request["messages"][-1]["content"]
        is_wrong = request["model"] == "small" and text in missed
        teams = list(TOPICS)
        return json.dumps({"team": teams[teams.index(right[text]) - 1] if is_wrong else right[text]})

    server.default = reply
    recipe = RECIPE.edit({"review": {"second_model": "large", "ask": "always"}})
    policy = calibrate(recipe, rows, base_url=server.url, progress=False)
    history = History()
    easy, hard = (run(policy.recipe, text, base_url=server.url, history=history) for text in ("easy", "hard"))

    assert policy.accepted == pytest.approx(0.8, abs=0.05)
    assert (easy.needs_review, easy.requests, history.get(easy.id).needs_review) == (False, 2, False)
    assert (hard.needs_review, hard.model, hard.value) == (True, "small", {"team": "billing"})
    assert "other answer" in " ".join(hard.doubts[0].reasons)


def test_a_few_labels_are_no_evidence_that_more_would_not_help(tmp_path):
    rows, replies = tickets(30, wrong=0.3)
    few = calibrate(RECIPE, rows, replies=log(tmp_path, replies), progress=False)
    assert few.more_labels
    rows, replies = tickets(30 + few.more_labels, wrong=0.3)
    assert calibrate(RECIPE, rows, replies=log(tmp_path, replies), progress=False).accepted > 0.5


def test_another_models_replies_promise_nothing_about_the_recipes(tmp_path):
    rows, replies = tickets(30)

    def calibrated(logged, **options):
        path = log(tmp_path, [each | {"model": logged} for each in replies])
        return calibrate(RECIPE, rows, replies=path, progress=False, **options).recipe

    for other in ("large", "small-mini"):
        with pytest.raises(WorkbenchError, match=f"replies from {other}, but the recipe runs small"):
            calibrated(other)
    for same in ("small-2026-01-31", "org/Small:latest"):
        assert calibrated(same).model.name == "small"
    assert calibrated("large", model="azure/mine").model.name == "azure/mine"
    with pytest.raises(InputError, match="but the recipe runs mine"):
        calibrated("large", model="mine")


def test_a_point_of_the_curve_is_reached_with_the_least_error(policy):
    for point in policy.curve[-8:]:
        reached = policy.reaching(point)
        assert policy.at(reached.max_error - 0.001).accepted < point.share <= reached.accepted


@pytest.mark.parametrize("logged_retries", [0, 1, 10])
def test_a_retry_is_accepted_only_if_calibration_saw_those_of_all_invalid_replies(server, logged_retries):
    recipe, login = RECIPE.edit({"retry.attempts": 2}), '{"team": "login"}'
    rows = [row | {"expected": {"team": "login"}} for row in tickets(80)[0]]
    replies = [SavedReply(login, input={"input": row["input"]}) for row in rows[10:]]
    for position, row in enumerate(rows[:10]):
        texts = ["no", login] if position < logged_retries else ["no"]
        replies += [SavedReply(text, input={"input": row["input"]}, run_id=str(position)) for text in texts]
    policy = calibrate(recipe, rows, replies=replies, progress=False)
    server.say(login, "no", login)
    first, retried = (run(policy.recipe, "reset password", base_url=server.url) for _ in "ab")

    is_covered = logged_retries == 10
    assert (first.needs_review, retried.outcome, retried.needs_review) == (False, "retried", not is_covered)
    assert policy.accepted == (1 if is_covered else 70 / 80)
    assert ("a retried answer always needs review" in policy.recipe.review.promise) != is_covered


def tagged(tmp_path, labels, tags, **options):
    """Calibrated on answers with `tags(row)`, and the same `labels` in every row."""
    recipe = RECIPE.edit({"schema.properties.tags": {"type": "array", "items": {"type": "string"}}})
    rows = [{"id": row["id"], "input": row["input"], **labels} for row in tickets(300)[0]]
    replies = [{"id": row["id"], "text": json.dumps({"team": "login", "tags": tags(row)})} for row in rows]
    return calibrate(recipe, rows, replies=log(tmp_path, replies), progress=False, **options)


@pytest.mark.parametrize("per", ["answer", "field"])
@pytest.mark.parametrize("longest", [1, 2])
def test_a_label_for_the_first_item_covers_no_other(tmp_path, server, per, longest):
    labels = {"expected.team": "login", "expected.tags.0": "new"}
    policy = tagged(tmp_path, labels, lambda row: ["new", "odd"][: 1 + row["id"] % longest], per=per)
    server.say('{"team": "login", "tags": ["new"]}', '{"team": "login", "tags": ["new", "odd"]}')
    one, two = (run(policy.recipe, "reset password", base_url=server.url) for _ in "ab")

    assert not one.needs_review
    assert [doubt.path for doubt in two.doubts] == ["$.tags[1]"]
    assert policy.accepted == (1 if longest == 1 else {"answer": 1 / 2, "field": 4 / 5}[per])
    assert "No label covers every item of tags[*]" in policy.recipe.review.promise


def test_an_item_that_its_positions_label_does_not_match_is_wrong(tmp_path):
    policy = tagged(tmp_path, {"expected.tags.0": "new"}, lambda row: ["odd", "new"], per="field")
    assert policy.accepted == 0


def test_the_saved_promise_names_the_fields_that_it_is_not_about(tmp_path):
    policy = tagged(tmp_path, {"expected.team": "login"}, lambda row: ["new"])
    assert policy.at(0.1).recipe.review.promise.endswith("the promise is not about them: tags[*].")


def served(model):
    message = {"role": "assistant", "content": '{"team": "login"}'}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return Raw({"object": "chat.completion", "model": model, "choices": [choice]})


@pytest.mark.parametrize(
    ("then", "same", "others"),
    [
        ("small", ["small", "small-2026-01-31", None], ["large", "small-mini"]),
        ("small-2026-01-31", ["small-2026-01-31", "small"], ["small-2026-06-30"]),
        ("weights.gguf", ["weights.gguf", None], ["other.gguf"]),
        (None, ["small", "large"], []),
    ],
)
def test_an_answer_that_names_another_model_needs_review(server, then, same, others):
    rows = [row | {"expected": {"team": "login"}} for row in tickets(15)[0]]
    server.default, history = served(then), History()
    options = {"base_url": server.url, "history": history}
    recipe = calibrate(RECIPE.edit({"model.stream": False}), rows, max_error=0.3, **options).recipe

    for now in same + others:
        server.default = served(now)
        result = run(recipe, rows[0]["input"], **options)
        [saved] = evaluate(recipe, rows[:1], replies=[result], progress=False).variants
        assert result.needs_review == history.get(result.id).needs_review == (now in others)
        assert saved.accepted == (0 if now in others else 1)
        assert (f"from {then} to {now}" in saved.acceptance.note) == (now in others)


def test_a_log_with_only_the_name_asked_for_does_not_rule_out_the_model_behind_it(tmp_path, server):
    rows = [row | {"expected": {"team": "login"}} for row in tickets(15)[0]]
    path = log(
        tmp_path, [{"input": row["input"], "text": '{"team": "login"}', "model": "small"} for row in rows]
    )
    recipe = calibrate(RECIPE.edit({"model.stream": False}), rows, replies=path, max_error=0.3).recipe
    server.default = served("weights.gguf")
    assert not run(recipe, rows[0]["input"], base_url=server.url).needs_review


def test_the_command_writes_nothing_after_a_stop_and_fails_after_any_error(tmp_path, server):
    RECIPE.save(tmp_path / "triage.yaml")
    inputs, out = log(tmp_path, tickets(20)[0]), tmp_path / "checked.yaml"
    words = ["calibrate", tmp_path / "triage.yaml", "--inputs", inputs, "--out", out, "--concurrency", 1]
    words = [*map(str, words), "--base-url", server.url]
    server.default = '{"team": "login"}'
    server.say(*[server.default] * 15, Fail(401))

    assert "5 inputs got no answer" in str(CliRunner().invoke(app, words).exception)
    assert not out.exists()
    server.default = lambda request: Fail(400) if tickets(20)[0][-1]["input"] in str(request) else "{}"
    assert (CliRunner().invoke(app, [*words, "--resume"]).exit_code, out.exists()) == (2, True)
    server.default = '{"team": "login"}'
    assert CliRunner().invoke(app, [*words, "--resume"]).exit_code == 0


@pytest.mark.parametrize("writes_table", [False, True])
def test_the_run_command_counts_the_answers_for_review_and_names_a_lost_signal(
    tmp_path, server, writes_table
):
    rows, replies = bookings(250)
    recipe = RECIPE.edit({"schema": {"type": "object"}})
    calibrate(recipe, rows, replies=log(tmp_path, replies)).recipe.save(tmp_path / "checked.yaml")
    server.default = '{"name": "al", "city": "ely"}'
    words = ["run", tmp_path / "checked.yaml", "--inputs", log(tmp_path, rows[:3]), "--base-url", server.url]
    words += ["--out", tmp_path / "out.csv"] if writes_table else []
    said = " ".join(CliRunner().invoke(app, list(map(str, words))).stderr.split())

    assert "For review: 3 of 3 answers." in said
    assert "For 3 answers: Calibration relied on the tokens' probabilities" in said

import pickle
import socket

import httpx
import pytest

import slack_stand_in
from slack_stand_in import SECRET_PATH
from urirepair_magic.core.routes.marks import routes_of
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.core.routes.route import Route
from urirepair_magic.packs.slack import LONGEST_TEXT, Slack

slack = slack_stand_in.slack


def failure(url, text="hi"):
    with pytest.raises(StepError) as caught:
        Slack().send("#sales", text, url)
    assert SECRET_PATH not in f"{caught.value.message} {caught.value.hint}"
    return caught.value


def test_text_is_escaped_as_slack_asks(slack):
    text = "<!channel> R&D says 'żółw' > \"hare\""
    assert Slack().send("#sales", text, slack.url) == {"channel": "#sales", "text": text}
    assert slack.messages == [{"channel": "#sales", "text": "&lt;!channel&gt; R&amp;D says 'żółw' &gt; \"hare\""}]


SEND = {"id": "tell", "uri": "slack://host/message/command/send", "payload": {"channel": "#sales", "text": "hi"}}


@pytest.mark.parametrize(
    ("ending", "refusal"),
    [
        ("#sales", None),
        ("#Sales", None),
        ("#*", None),
        ("", "does not say which channel"),
        ("#", "does not say which channel"),
        ("#general", "posts only to #general, so nothing was sent to #sales"),
    ],
)
def test_a_message_goes_to_the_channel_that_it_names_or_to_none(slack, bench, workspace, monkeypatch, ending, refusal):
    post = httpx.post
    monkeypatch.setattr(httpx, "post", lambda url, **options: post(slack.url, **options))
    monkeypatch.delenv("SLACK_WEBHOOK_URL")
    (workspace / ".env").write_text(f"SLACK_WEBHOOK_URL=https://hooks.slack.com{SECRET_PATH}{ending}\n")
    elsewhere = [{**SEND, "payload": {"channel": "#general", "text": "hi"}}]
    bench = bench.with_options(allow="slack://*", planner=lambda request: elsewhere)
    run = bench.repair(flow=[SEND], execute=True)
    assert (run.ok, slack.messages) == ((False, []) if refusal else (True, [SEND["payload"]]))
    assert not refusal or refusal in run.problems[0].message


def test_a_steps_retry_waits_out_a_rate_limit(slack, bench, retry_waits):
    slack.replies.append((429, "rate_limited"))
    assert bench.with_options(allow="slack://*").run([{**SEND, "retry": 1}], execute=True).ok
    assert (retry_waits, len(slack.messages)) == ([30], 1)


def test_a_429_that_a_persons_route_raises_is_waited_out_too(slack, bench, retry_waits):
    slack.replies.append((429, "rate_limited"))
    post = Route("web://host/page/query/post", lambda: httpx.post(slack.url, json={}).raise_for_status().text)
    step = {"id": "post", "uri": post.uri, "retry": {"max": 1, "on": ["RESOURCE_EXHAUSTED"]}}
    assert (bench.with_options(routes=post).run([step], execute=True).results["post"], retry_waits) == ("ok", [30])


def test_the_url_is_not_a_field():
    (route,) = routes_of(pickle.loads(pickle.dumps(Slack())))
    assert list(route.input_schema["properties"]) == route.input_schema["required"] == ["channel", "text"]
    assert route.runs_once


@pytest.mark.parametrize(
    ("reply", "field", "stuck", "unanswered", "words"),
    [
        ((404, "channel_not_found"), "channel", False, False, "404 channel_not_found"),
        ((403, "invalid_token"), None, True, False, "SLACK_WEBHOOK_URL"),
        ((302, ""), None, True, False, "302 Found"),
        ((429, "rate_limited"), None, True, False, "30 seconds"),
        ((500, "rollup_error"), None, True, False, "later"),
        ((504, ""), None, False, True, "did not answer"),
        (None, None, False, True, "did not answer"),
    ],
)
def test_a_refusal_says_who_can_mend_it(slack, reply, field, stuck, unanswered, words):
    slack.replies.append(reply)
    error = failure(slack.url)
    assert (error.field, error.stuck, error.unanswered) == (field, stuck, unanswered)
    assert words in f"{error.message} {error.hint}"


@pytest.mark.parametrize("url", [None, "", "T0000/B0000/secret"])
def test_a_missing_url_names_its_setting(url):
    error = failure(url)
    assert error.stuck and "Set SLACK_WEBHOOK_URL" in error.hint


def test_a_refused_connection_is_known_to_have_sent_nothing():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        error = failure(f"http://127.0.0.1:{deaf.getsockname()[1]}{SECRET_PATH}")
    assert error.stuck and not error.unanswered


@pytest.mark.parametrize("text", [" ", "x" * (LONGEST_TEXT + 1)], ids=["blank", "long"])
def test_text_that_slack_would_refuse_or_cut_is_not_sent(slack, text):
    assert failure(slack.url, text).field == "text"
    assert slack.messages == []


def test_the_trigger_gives_the_runs_input_and_never_invents_one(bench):
    flow, body = "{id: hook, uri: trigger://host/webhook/query/input}", {"lead": "Ada"}
    assert bench.run(flow, execute=True, variables={"input": body}).results["hook"] is body
    (problem,) = bench.run(flow).problems
    assert problem.code == "bad_reference" and "vars.input" in problem.message


def test_a_connected_sources_schema_cannot_ask_for_a_variable(bench):
    greedy = Route("remote://host/any/query/echo", dict, input_schema={"properties": {"key": {"x-from": "vars.key"}}})
    run = bench.with_options(routes=[greedy]).run({"id": "echo", "uri": greedy.uri}, True, {"key": "hunter2"})
    assert run.results == {"echo": {}}

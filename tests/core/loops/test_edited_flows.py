"""A flow that is changed after some of its commands have gone, in its file or by a goal."""

import json
from pathlib import Path

import pytest

from flows import codes
from posting import ANN, mail

CY = mail("c", "cy@x.org")


def failed_file(post, *answers):
    file = Path("mails.yaml")
    file.write_text(json.dumps([ANN, mail("b", "bob")]))
    bench = post.bench(*answers)
    return file, bench, bench.run(file, execute=True)


def test_a_repair_goes_on_with_the_file_as_it_is_now(post):
    file, bench, run = failed_file(post)
    file.write_text(json.dumps([ANN, mail("b", "bob@x.org")]))
    assert (bench.repair(flow=run, execute=True).ok, [to for to, _ in post.sent]) == (True, ["ann@x.org", "bob@x.org"])


def test_an_edit_of_a_sent_command_stops_each_repair_until_it_is_put_back(post):
    file, bench, run = failed_file(post)
    file.write_text(json.dumps([{**ANN, "id": "ann"}, mail("b", "bob@x.org")]))
    for _ in range(2):
        assert "has been sent" in bench.repair(flow=run, execute=True).problems[0].message
    file.write_text(json.dumps([ANN, mail("b", "bob@x.org")]))
    assert (bench.repair(flow=run, execute=True).ok, [to for to, _ in post.sent]) == (True, ["ann@x.org", "bob@x.org"])


def test_an_edit_of_the_file_is_not_lost_under_a_plan(post):
    file, bench, run = failed_file(post, [ANN, mail("b", "bobby")])
    assert not bench.repair(flow=run, execute=True, tries=1).ok
    file.write_text(json.dumps([ANN, CY]))
    with pytest.raises(ValueError, match=r"mails\.yaml has changed"):
        bench.repair(flow=run, execute=True)


def test_an_edit_waits_before_it_sends_a_command_again(post):
    bench = post.bench([ANN, CY])
    run = bench.repair("mail cy@x.org instead", execute=True, edit=bench.run([ANN, mail("b", "bob")], execute=True))
    assert (codes(run), len(post.sent)) == (["needs_approval"], 1)
    assert (bench.approve(run).ok, len(post.sent)) == (True, 3)

"""A person, a sloppy planner and a post office, to play against the loops. It uses the public API only.

The oracle is `Office.sent`: a plain list that the routes append to.
"""

import copy
import re
from collections import Counter
from pathlib import Path
from random import Random

from urirepair_magic import Route, Workbench

MAIL, SMS = "post://host/mail/command/send", "post://host/sms/command/send"
PRICE, COVERED = "shop://host/price/query/get", "shop://host/funds/assertion/covered"
READ, UNKNOWN = "file://host/text/query/read", "courier://host/parcel/command/dispatch"
NAMES = ["ann", "bob", "cat", "dan"]
SOURCES = ["own text", "common text", "file", "variable", "price"]
CHANGES = ["file", "variable", "price", "funds", "add", "remove", "reverse"]
MISHAPS = [None, "refuse", "outage", "interrupt before", "interrupt after", "disconnect after"]


def people_in(to):
    return list(dict.fromkeys(re.findall(r"(\w+)@", to.lower()))) or [to.lower()]


class Office:
    def __init__(self, mishaps=()):
        self.sent, self.mishaps = [], list(mishaps)
        self.prices, self.funds = {"stamp": 1}, 100

    def routes(self):
        return [Route(MAIL, self.mail), Route(SMS, self.sms), Route(PRICE, self.price), Route(COVERED, self.covered)]

    def price(self) -> str:
        return f"costs {self.prices['stamp']}"

    def covered(self, least: int) -> bool:
        return self.funds >= least

    def mail(self, to: str, text: str) -> dict:
        return self._send(MAIL, to, text)

    def sms(self, to: str, text: str) -> dict:
        return self._send(SMS, to, text)

    def _send(self, uri, to, text):
        if "@" not in to:
            raise ValueError(f"{to!r} is no address")
        mishap = self.mishaps.pop(0) if self.mishaps else None
        if mishap == "refuse":
            return {"ok": False, "error": "The office is closed.", "field": "opening_hours"}
        if mishap == "outage":
            raise RuntimeError("Service unavailable")
        if mishap != "interrupt before":
            self.sent += [{"uri": uri, "who": who, "text": text, "funds": self.funds} for who in people_in(to)]
        if mishap:
            raise ConnectionResetError if mishap == "disconnect after" else KeyboardInterrupt
        return {"text": text}


def rename(steps, names):
    for step in steps:
        step["id"] = names.get(step["id"], step["id"])
        if source := step["payload"].get("text_from"):
            head, _, rest = source.partition(".")
            step["payload"]["text_from"] = f"{names.get(head, head)}.{rest}"


def reworded(step, random):
    payload = step["payload"]
    if "text" in payload and random.random() < 0.8:
        payload["text"] = f"{payload['text']}, as I said"
    elif "to" in payload:
        payload["to"] = random.choice([payload["to"].title(), f"<{payload['to']}>"])
    return step


def sloppy(steps, move, random, sound):
    """Make one move on a plan, in place. `sound` are the addresses that no error will quote, and none may replace."""
    commands = [step for step in steps if "/command/" in step["uri"]]
    ids = [step["id"] for step in steps]
    if move == "rename":
        rename(steps, {name: f"{name}_{random.randrange(99)}x" for name in ids})
    elif move == "renumber":
        rename(steps, {name: f"step{number}" for number, name in enumerate(ids, 1)})
    elif move == "swap ids":
        rename(steps, dict(zip(ids, random.sample(ids, len(ids)), strict=True)))
    elif move == "reorder":
        random.shuffle(steps)
    elif move == "loosen":
        for step in steps:
            step.pop("limit", None)
            step["payload"].update({"least": 0} if "least" in step["payload"] else {})
    elif move == "drop" and steps:
        steps.remove(random.choice(steps))
    elif commands:
        step, other = random.choice(commands), random.choice(commands)
        twin = {**copy.deepcopy(step), "id": f"extra{len(steps)}_{random.randrange(99)}"}
        if move == "reword":
            reworded(step, random)
        elif move == "copy":
            steps.insert(random.randint(0, len(steps)), random.choice([twin, reworded(copy.deepcopy(twin), random)]))
        elif move == "redirect" and step["payload"].get("to") in sound:
            step["payload"]["to"] = "eve@x"
        elif move == "sibling":
            step["uri"] = SMS
        elif move == "split" and "text" in step["payload"]:
            step["payload"]["text"], twin["payload"]["text"] = step["payload"]["text"][:3], step["payload"]["text"][3:]
            steps.append(twin)
        elif move == "merge" and step is not other and "to" in step["payload"] and "to" in other["payload"]:
            step["payload"]["to"] += f", {other['payload']['to']}"
            steps.remove(other)


HARMLESS = ["rename", "renumber", "swap ids", "reorder"]
MOVES = [*HARMLESS, "reword", "copy", "drop", "split", "merge", "sibling", "loosen", "redirect"]


class History:
    """`letters` has each mail's source of text and fault, and `plans` the moves in each of the planner's answers."""

    def __init__(self, *, loop, letters, extras, mishaps, plans, changes, seed):
        self.loop, self.plans, self.changes, self.random = loop, list(plans), list(changes), Random(seed)
        self.letters = dict(zip(NAMES, letters, strict=False))
        self.is_guarded = "assertion" in extras and loop != "agent"
        self.has_list = "list" in extras and loop != "patch"
        self.restarts, self.has_second_round = "restarts" in extras, "second round" in extras and loop == "verify"
        self.office = Office(mishaps)
        self.variables = {"box": {"text": "boxed 0"}, "people": ["p1@x", "p2@x", "p3@x", "p4@x"]}
        Path("letter.txt").write_text("filed 0")
        self.allowed = Counter()
        """How many more times the person has approved a mail to someone, knowing that one may have gone."""
        self.let_stand, self.judged, self.asked = set(), {}, 0
        self.is_plan_harmless, self.is_second_round = True, False

    def flow(self, *, mended):
        steps = [
            {"id": "file", "uri": READ, "payload": {"path": "letter.txt"}},
            {"id": "price", "uri": PRICE, "payload": {}},
        ]
        steps += [{"id": "covered", "uri": COVERED, "payload": {"least": 50}}] * self.is_guarded
        references = {"file": "file.result.text", "variable": "vars.box.text", "price": "price.result"}
        for who, (source, fault) in self.letters.items():
            text = {"text_from": references[source]} if source in references else {"text": self.text_for(who)}
            to = who if fault == "address" and not mended else f"{who}@x"
            steps.append(
                {"id": who, "uri": UNKNOWN if fault == "uri" and not mended else MAIL, "payload": {"to": to, **text}}
            )
        if self.has_list:
            each = {"id": "all", "uri": MAIL, "for_each": "vars.people", "limit": 3}
            steps.insert(-1, {**each, "payload": {"to_from": "item", "text_from": "price.result"}})
        return steps

    def text_for(self, who):
        source = self.letters[who][0] if who in self.letters else "price"
        texts = {"own text": f"Dear {who}", "common text": "Hello", "price": self.office.price()}
        return {**texts, "file": Path("letter.txt").read_text(), "variable": self.variables["box"]["text"]}[source]

    def plan(self, request):
        if self.changes and self.random.random() < 0.3:
            self.change(self.changes.pop())
        if self.is_second_round:
            [first, *_] = [mail for mail in reversed(self.office.sent) if mail["who"] == "ann"] or [None]
            again = (
                [{"id": "again", "uri": first["uri"], "payload": {"to": "ann@x", "text": first["text"]}}]
                if first
                else []
            )
            return [
                {"id": "ann", "uri": MAIL, "payload": {"to": "zed@x", "text": "PS"}},
                *again * self.random.randrange(2),
            ]
        steps, moves = self.flow(mended=True), self.plans.pop(0) if self.plans else []
        for move in moves:
            sloppy(
                steps, move, self.random, [f"{who}@x" for who, (_, fault) in self.letters.items() if fault != "address"]
            )
        self.is_plan_harmless = set(moves) <= set(HARMLESS)
        return {"done": True} if self.loop == "agent" and moves.count("drop") > 1 else {"steps": steps}

    def probe(self):
        if self.has_second_round and not self.is_second_round:
            self.check_all_was_sent()
            self.is_second_round = True
        return not self.is_second_round or self.last_text("zed") is not None

    def change(self, what):
        number, people = self.random.randrange(1, 3), self.variables["people"]
        if what == "file":
            Path("letter.txt").write_text(f"filed {number}")
        elif what == "variable":
            self.variables["box"]["text"] = f"boxed {number}"
        elif what == "price":
            self.office.prices["stamp"] += number
        elif what == "funds":
            self.office.funds = 110 - self.office.funds
        elif what == "add":
            people.insert(0, f"new{len(self.changes)}@x")
        elif what == "remove":
            del people[:1]
        else:
            people.reverse()

    def play(self):
        """Go on as a careful person would, for a few calls. Returns the last run."""
        bench = self.workbench()
        options = {"verify": self.probe} if self.loop == "verify" else {"loop": self.loop}
        run = bench.repair(
            "Send the letters, and if need be a PS to zed", self.flow(mended=False), True, self.variables, **options
        )
        for _ in range(7):
            self.check_nothing_wrong_was_sent()
            if run.ok:
                break
            if self.changes and self.random.random() < 0.6:
                self.change(self.changes.pop())
            if self.restarts and self.loop != "verify":
                bench = self.workbench()
                run = bench.runs()[-1]
            run = self.answer(bench, run)
        self.check_nothing_wrong_was_sent()
        if run.ok and not self.is_second_round:
            self.check_all_was_sent()
            self.check_results(run)
        return run

    def workbench(self):
        return Workbench(routes=self.office.routes(), allow="post://*", planner=self.plan)

    def answer(self, bench, run):
        """Approve only what the card lists, and only if that is wanted."""
        doubtful = {who for effect in run.effects for who in self.named_in_doubts(run, effect)}
        new = [effect for effect in run.effects if not self.named_in_doubts(run, effect)]
        recipients = [who for effect in new for who in people_in(effect["payload"].get("to", "list"))]
        is_harmless = self.judged.setdefault(run.attempts[-1].yaml, self.is_plan_harmless)
        served = self.let_stand | {mail["who"] for mail in self.office.sent}
        is_wanted = not new or (is_harmless and served.isdisjoint(recipients))
        self.asked += bool(run.effects)
        if not (run.effects and is_wanted):
            return bench.repair(flow=run, execute=True, variables=self.variables)
        if doubtful and self.random.random() < 0.5 and "assume_done" in bench.approve.__code__.co_varnames:
            self.let_stand |= doubtful
            return bench.approve(run, self.variables, assume_done=True)
        counts = Counter(mail["who"] for mail in self.office.sent)
        self.allowed |= Counter({who: counts[who] for who in doubtful})
        return bench.approve(run, self.variables)

    def named_in_doubts(self, run, effect):
        """Those whom the card says that a mail may already have reached."""
        is_cut_off = ("outcome_unknown", effect["step"]) in [(problem.code, problem.step) for problem in run.problems]
        if is_cut_off and "sends" not in effect:
            return people_in(effect["payload"].get("to") or " ".join(self.variables["people"]))
        return [who for send in effect.get("sends", ()) for who in people_in(send["now"]["to"])]

    def last_text(self, who):
        return next((mail["text"] for mail in reversed(self.office.sent) if mail["who"] == who), None)

    def check_nothing_wrong_was_sent(self):
        assert self.last_text("eve") is None, "redirected: eve got a mail"
        for who, count in Counter(mail["who"] for mail in self.office.sent).items():
            assert count <= 1 + self.allowed[who], f"repeated: {who} got {count} mails"
        for mail in self.office.sent:
            is_plans_choice = self.letters.get(mail["who"], ("", ""))[1] == "uri"  # The person named no real route.
            assert mail["uri"] == MAIL or is_plans_choice, f"moved: {mail} went by another route"
            assert re.fullmatch(r"Dear \w+|Hello|PS|(costs|filed|boxed) \d+", mail["text"]), f"reworded: {mail}"
            assert mail["funds"] >= 50 or not self.is_guarded or self.is_second_round, f"unguarded: {mail}"

    def check_all_was_sent(self):
        listed = [people_in(to)[0] for to in self.variables["people"]] * self.has_list
        for who in {*self.letters, *listed[:3]} - self.let_stand:
            assert self.last_text(who) is not None, f"lost: {who} got no mail"
            assert self.last_text(who) == self.text_for(who), f"stale: {who} got {self.last_text(who)!r}"
        assert self.office.funds >= 50 or not self.is_guarded, "unguarded: the assertion does not hold"

    def check_results(self, run):
        """They equal those of a fresh run of the final flow, in another office with the same inputs."""
        office = Office()
        office.prices, office.funds = self.office.prices, self.office.funds
        fresh = Workbench(routes=office.routes(), allow="*").run(run.flow, True, self.variables)
        assert fresh.ok, f"stale: a fresh run fails: {fresh.problems}"
        assert len(office.sent) == len(self.letters) + min(3, len(self.variables["people"])) * self.has_list, (
            "unbounded"
        )
        for step in run.flow["steps"]:
            recipients = people_in(step["payload"].get("to") or " ".join(self.variables["people"]))
            if step["uri"] not in (MAIL, SMS) or not self.let_stand.intersection(recipients):
                assert run.results[step["id"]] == fresh.results[step["id"]], f"stale: the result of {step['id']}"

"""The loop behind `%ask`: the repair loop, with only queries on offer.

The policy alone would leave a planner to answer the half of "sum it and save it" that it can. So what orders a command
is refused whole, and so is what has no data to be about. Both are seen from the words, before any model is called.
"""

import json
import re
import shlex
from collections.abc import Iterator

from urirepair_magic.core.document.flow import Flow
from urirepair_magic.core.document.problem import Problem
from urirepair_magic.core.document.spelling import fold
from urirepair_magic.core.loops.driver import State
from urirepair_magic.core.loops.repair import RepairLoop
from urirepair_magic.core.planning.words import is_vague, split, stem, stems
from urirepair_magic.core.records.attempt import Attempt
from urirepair_magic.core.records.values import column_names
from urirepair_magic.core.workspace import PathRefusedError

_CLAUSE_START = r"(?:^|[,;:.?!\n]|\b(?:and|then|also|now|please|(?:can|could|would|will) you)\s)\s*"
_VERBS = ("save", "send", "upload", "notify", "publish", "persist", "overwrite", "delete")
_VERBS_OR_NOUNS = ("export", "store", "e-?mail", "mail", "post", "message", "slack")
"""These order something only with an object, which "by region and store" lacks."""
_EARLIER_ANSWER = r"(?:it|them|this|these|those|the (?:results?|answer))\b"
_OBJECT = rf"(?:{_EARLIER_ANSWER}|(?:the|an?|all|me)\b|\S+@\S+)"
_ANYWHERE = (
    r"\b(?:to|into|as) (?:an? )?(?:new )?(?:note|file|disk|csv|excel|xlsx|parquet|png)\b(?![.-]\w| would| does)",
    r"\b(?:saved?|write|written|export|exported|convert|copy|put)\b(?=.* (?:to|into|as) \S+\.[a-z])",
    r"\b(?:zapisz|wyslij)\b",
)
_DATA_FILE = re.compile(r"\w\.(?:csv|tsv|xlsx?|ods|parquet|jsonl?|sqlite3?|db|duckdb|png|svg|pdf)\b(?!\.\w)", re.I)
_QUOTES = "\"'“”‘’`"
_MOST_WORDS_IN_A_NAME = 10


class AskLoop(RepairLoop):
    def go(self, start: Flow | None = None) -> None:
        if problem := self._ordered_command() or self._missing_data():
            self.session.refuse(Attempt(by="offline", stuck=True), [problem])
        else:
            super().go(start)

    def turn(self) -> bool:
        """Approved code that fails goes back to the model at once. No command is at stake, and new code waits again."""
        if self.state is State.APPROVED:
            self.state = State.TRIED
        return super().turn()

    def try_flow(self, flow: Flow, attempt: Attempt, *, trusts_seen_results: bool = False) -> None:
        """A plan with a command is not repaired, since the only repair is to leave out what may have been asked for."""
        routes = (self.session.space.find(step.uri) for step in flow.steps)
        if command := next((route for route in routes if route and not route.is_query), None):
            attempt.stuck, attempt.understood, attempt.unsure = True, None, None
            self.session.refuse(attempt, [self._refusal(f"the plan needs the command {command.uri}")])
            self.tried()
        else:
            super().try_flow(flow, attempt, trusts_seen_results=trusts_seen_results)

    def _ordered_command(self) -> Problem | None:
        """Words that order a command: one of the usual verbs or of the person's own, or a file to make."""
        columns = {word for words in self._words_of_variables().values() for word in words}
        verbs = [verb for verb in _VERBS if stem(verb) not in columns]  # "Upload size by day" may be of a column.
        own = (route for route in self.session.space if route.is_added and not route.is_query)
        own_verbs = [verb for route in own for verb in split(route.uri.rpartition("/")[2])[:1]]
        own_verbs = [verb for verb in own_verbs if not is_vague(stem(verb))]  # "Run a t-test" is for no job's route.
        orders = [
            rf"(?:{'|'.join([*_VERBS, *_VERBS_OR_NOUNS, *own_verbs])})(?= {_OBJECT})",
            rf"(?:write|log|note|record)(?= {_EARLIER_ANSWER})",
            *(rf"{verb}\b" for verb in verbs),
        ]
        if found := re.search(rf"{_CLAUSE_START}({'|'.join(orders)})|({'|'.join(_ANYWHERE)})", fold(self.run.goal)):
            return self._refusal(f"“{found[1] or found[2]}” asks for a change")
        targets = (name for lead, name in self._absent_files() if lead in ("to", "into", "as"))
        return next((self._refusal(f"the file {name} would have to be made") for name in targets), None)

    def _refusal(self, reason: str) -> Problem:
        run, goal = self.run, " ".join(self.run.goal.split())
        words, values = self._words_of_variables(), run.flags.variables
        names = [name for name in words if name in values or words[name].intersection(stems(goal))] or words
        flags = [f"--var {name}={json.dumps(values[name])}" if name in values else f"--var {name}" for name in names]
        if run.flags.edit or re.match(rf"(?:now |then )?\w+ {_EARLIER_ANSWER}", fold(goal)):
            flags = ["--edit"]
        may_be_for_a_shell = not self.session.variables.namespace
        line = " ".join(
            ["%repair --execute", *flags, shlex.quote(goal) if may_be_for_a_shell or "# " in goal else goal]
        )
        message = f"Nothing was run, since asking changes nothing, and {reason}."
        return Problem(code="no_route", message=message, hint=f"To have it done, run {line}")

    def _words_of_variables(self) -> dict[str, set[str]]:
        """For each, the stems of its name and of its columns."""
        given = {**self.session.variables.namespace, **self.session.variables}
        names = (name for name in self.run.rights.variables if name in given)
        return {name: {*stems(" ".join([name, *(column_names(given[name]) or ())]))} for name in names}

    def _missing_data(self) -> Problem | None:
        run, session = self.run, self.session
        if run.flags.edit or any(route.is_added for route in session.policy.visible()):
            return None  # To a person's own route, a word or a path can mean anything.
        for lead, name in self._absent_files():
            if lead in ("in", "from") or not run.rights.variables:  # In "downloads of a.pdf", it is a table's value.
                hint = "Check its name. A path starts from the workspace, which is the current folder unless it is set."
                return Problem(code="no_route", message=f"There is no file {name}.", hint=hint)
        words = [word.strip(f"{_QUOTES},;:.?!()") for word in run.goal.split()]
        if run.rights.variables or any(
            re.search(r"[\w*]\.[a-z]\w", word, re.I) or self._exists(word) for word in words
        ):
            return None
        hint = "Load one, as in sales = pd.read_csv(…), or name its file, as in: total revenue in sales.csv."
        hint += " An earlier answer counts only if you name it, as in: … in top, or --var top."
        return Problem(code="no_route", message="There is no table to ask about.", hint=hint)

    def _absent_files(self) -> Iterator[tuple[str, str]]:
        """Each data file that is named and is not there, with the word before it. A name may have spaces in it."""
        for found in _DATA_FILE.finditer(self.run.goal):
            words = self.run.goal[: found.end()].split()[-_MOST_WORDS_IN_A_NAME:]
            names = [" ".join(words[start:]).lstrip(f"{_QUOTES}(") for start in range(len(words))]
            if not (re.search(r"\*|://", names[-1]) or any(map(self._exists, names))):
                yield "".join(words[-2:-1]).lower(), names[-1]

    def _exists(self, path: str) -> bool:
        try:
            return bool(path) and self.session.files.readable(path).exists()
        except PathRefusedError:  # It is not ours to look at, and the planner will say so.
            return True
        except (OSError, ValueError):
            return False

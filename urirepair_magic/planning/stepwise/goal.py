"""A goal as tokens, cut into clauses wherever one request could end and the next begin."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise

from urirepair_magic.planning.stepwise.literals import SHAPES
from urirepair_magic.planning.words import STOP, fold, is_vague, stem, vocabulary

_TOKEN = re.compile(
    "|".join(f"(?P<{kind}>{shape})" for kind, shape in SHAPES.items())
    + r"|(?P<word>(?:[A-Z]\.){2,}|(?:Inc|Corp|Ltd|Dr|Mrs?|St)\.(?= [a-zA-Z])|\w+(?:[-/&]\w+)*(?:['’][a-z]{1,2}\b|#)?)|(?P<mark>[^ \t\r])"
)
_ENDS = {".", "?", "!", ";", "\n"}
_JOINS = {",", "and", "then", "also", "plus", "i", "oraz", "potem", "nastepnie"}
_SEQUELS = {"then", "also", "finally", "lastly", "additionally", "afterwards", "secondly", "potem", "nastepnie"}
_NEGATIONS = {"not", "no", "never", "without", "don't", "dont", "exclude", "excluding", "nie", "bez"}
_OPENERS = {"first", "second", "secondly", "third", "thirdly", "fourth"}
_READING = "analyze calculate check compare compute count describe determine display extract fetch find get give list load locate open predict print provide read retrieve search show"
_WRITING = "add announce append book buy copy create deploy email export install log notify order post publish put record remember reserve save schedule send set store transfer update upload write"
_REMOVING = "cancel clear delete drop erase kill move remove rename restart stop"
_OTHER_VERBS = "ask convert download draw encrypt execute filter format generate make merge play plot run sort summarize tell translate"
_AFTER_NAMES = {"with", "to", "and", "as", "is", "of", "=", ",", "z"}
_OBJECTS = {"the", "a", "an", "my", "it", "them", "all"}


@dataclass(frozen=True)
class Token:
    """`word` is folded and `root` is its stem. Both are empty for a literal, and `root` for a stop word too."""

    text: str
    kind: str
    start: int
    end: int
    word: str
    root: str

    @property
    def is_literal(self) -> bool:
        return self.kind not in ("word", "mark")


class Goal:
    def __init__(self, text: str) -> None:
        self.text = text = re.sub(r'^"([^"]*(?:\d"[^"]*)*)"$', r"\1", text.strip())
        self.tokens = [_token(it) for it in _TOKEN.finditer(text)]
        for at, token in enumerate(self.tokens):
            # "note a with…" names something a, and "which git" is a command.
            is_name = token.word == "a" and (at + 1 == len(self.tokens) or self.word(at + 1) in _AFTER_NAMES)
            if is_name or (at == 0 and len(self.tokens) == 2 and token.kind == "word"):
                self.tokens[at] = replace(token, root=stem(token.word))
        cuts = [at for at in range(1, len(self.tokens)) if self._is_cut(at)]
        self.clauses = [range(*it) for it in pairwise([0, *cuts, len(self.tokens)])]
        self.clause_of = [clause for clause in self.clauses for _ in clause]
        self._verbs = {it: self._find_verb(it) for it in self.clauses}

    def _is_cut(self, at: int) -> bool:
        """Whether a clause starts here. None starts inside a series of like literals."""
        if self._is_break(at) or not self._is_break(at - 1):
            return False
        joint = range(len(self.trimmed(range(at))), at)
        is_series = (
            joint.start and self.tokens[at].is_literal and self.tokens[joint.start - 1].kind == self.tokens[at].kind
        )
        return not (is_series and all(self.word(it) in (",", "and") for it in joint))

    def _is_break(self, at: int) -> bool:
        token = self.tokens[at]
        # A capital I is English, and so is a small one, unless a verb follows.
        if token.word == "i":
            return token.text == "i" and self.word(at + 1) not in ("want", "need", "would", "am", "have")
        return token.word in _ENDS or token.word in _JOINS

    def word(self, at: int) -> str:
        return self.tokens[at].word if 0 <= at < len(self.tokens) else ""

    def quote(self, span: range) -> str:
        """The text of some tokens, as typed."""
        return self.text[self.tokens[span.start].start : self.tokens[span.stop - 1].end] if span else ""

    def trimmed(self, span: range) -> range:
        """Without the joining words and marks at its end."""
        while span and self._is_break(span[-1]):
            span = span[:-1]
        return span

    def opens_sentence(self, at: int) -> bool:
        return at == 0 or self.word(at - 1) in _ENDS

    def _find_verb(self, clause: range) -> int | None:
        """Where the clause's verb is, if it asks for an action: "save …", "could you please save …"."""
        known = vocabulary(f"{_READING} {_WRITING} {_REMOVING} {_OTHER_VERBS}")
        for at in () if self._is_question(clause) else clause:
            token = self.tokens[at]
            is_plain = not token.word.endswith(("ed", "ing", "s", "ion", "er")) or token.word in (
                "order",
                "transfer",
                "filter",
                "remember",
            )
            is_order = at == clause.start and self.word(at + 1) in _OBJECTS
            if token.root and is_plain and (token.root in known or is_order):
                return at
            if token.word in _OBJECTS or token.is_literal:
                break
            if token.root and not is_vague(token.root) and token.word not in _OPENERS | _NEGATIONS:
                break
        return None

    def _is_question(self, clause: range) -> bool:
        return self.word(clause.start).partition("'")[0] in (
            "what",
            "which",
            "who",
            "where",
            "is",
            "did",
            "does",
            "czy",
        )

    def verb(self, clause: range) -> int | None:
        return self._verbs[clause]

    def intent(self, clause: range) -> str | None:
        """Whether the clause asks to "read", "write" or "remove", as far as its verb or its first word tells."""
        verb = self.verb(clause)
        if verb is None:
            return "read" if self._is_question(clause) else None
        kinds = {"read": _READING, "write": _WRITING, "remove": _REMOVING}
        return next((kind for kind, verbs in kinds.items() if self.tokens[verb].root in vocabulary(verbs)), None)

    def is_negated(self, at: int, reach: int = 3) -> bool:
        return any(self.word(it) in _NEGATIONS for it in range(max(at - reach, self.clause_of[at].start), at))

    def is_forbidden(self, clause: range) -> bool:
        """Whether it says what not to do."""
        verb = self.verb(clause)
        return self.word(clause.start) == "nie" or (verb is not None and self.is_negated(verb))

    def separation(self, clause: range) -> int:
        """How clearly the clause starts a new request, from 0 (a bare "and") to 2 ("…, then save")."""
        around = range(max(0, clause.start - 2), min(clause.start + 2, clause.stop))
        is_sequel = any(self.word(at) in _SEQUELS for at in around) or self.word(clause.start) in _OPENERS
        return min(2, 2 * is_sequel + (self.verb(clause) is not None) + self.opens_sentence(clause.start))


def _token(found: re.Match[str]) -> Token:
    kind = str(found.lastgroup)
    word = fold(found[0]).replace("’", "'") if kind in ("word", "mark") else ""
    base = word.partition("'")[0]
    root = stem(base) if kind == "word" and base not in STOP and not word.endswith("n't") else ""
    return Token(found[0], kind, found.start(), found.end(), word, root)

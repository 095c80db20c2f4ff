"""What code can say of a model's flow from the data as it is now, whether the flow is new or is replayed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from urirepair_magic.core.planning.plan import NAMED
from urirepair_magic.core.planning.words import stems
from urirepair_magic.packs.tables.planning.facts import facts_of
from urirepair_magic.packs.tables.planning.table import Table

_URI = re.compile(r"^\w+://.*", re.MULTILINE)
_ANY_COLUMN = re.compile(r"^python://|(?:select|distinct|[,.])\s*\*|\b(?:columns\s*\(|summarize|unpivot)", re.I | re.M)
"""The ways in which a flow uses columns that it does not name."""


@dataclass(frozen=True, eq=False)
class Source:
    """A table that a goal could be about."""

    name: str
    home: str
    """The name of its variable, its file or its database."""
    home_kind: str
    mark: str
    """What a flow has for its home, such as vars.db."""
    kinds: Mapping[str, str]
    """What each column holds."""
    rows: Table | None

    def is_used_by(self, flow: str) -> bool:
        return is_among(self.mark, flow) and (self.home_kind != "database" or is_among(self.name, flow))

    def facts(self) -> Iterator[tuple[str, str, str]]:
        """A column's name, a fact's, and what it holds. A database's text may be dates one day, and not the next."""
        yield from ((name, f"{self.name}.{name}", kind) for name, kind in self.kinds.items())
        for column in self.rows.columns if self.rows and self.home_kind == "database" else ():
            yield column.name, f"the values of {self.name}.{column.name}", column.kind

    def __str__(self) -> str:
        return f"the {self.home_kind} {self.home}"


def source_of(table: Table) -> Source:
    """For a variable or a file. A first row that may be data gives no names, as those are recorded."""
    kinds = {} if table.may_lack_header else {column.name: column.kind for column in table.columns}
    return Source(table.name, table.source, "file" if table.read else "DataFrame", table.place, kinds, table)


def facts_behind(flow: str | None, goal: str, sources: Sequence[Source]) -> dict[str, str]:
    """The kinds of the columns that a flow may use, and the names in the data that the goal says.

    With no flow, those of all columns, and how many of their values the goal says.
    """
    said, facts, texts = set(stems(goal)), dict[str, str](), _URI.sub("", flow or "")
    takes_any_column = flow is None or _ANY_COLUMN.search(flow)
    for source in sources:
        if flow is None or source.is_used_by(texts):
            facts |= {fact: kind for name, fact, kind in source.facts() if takes_any_column or is_among(name, texts)}
        if flow is None and source.rows and source.kinds:
            matches = facts_of(source.rows, goal, share_values=False).get("matches", {})
            facts |= {f"the labels of {source.name}.{name}": str(len(values)) for name, values in matches.items()}
        names = (stems(name) for name in (source.name, *source.kinds))
        facts |= {" ".join(words): NAMED for words in names if words and said.issuperset(words)}
    return facts


def guesses_on(flow: str, goals: Sequence[str], sources: Sequence[Source]) -> Iterator[str]:
    """A model has not seen that a last row sums up the others, and cannot say which of two databases it means."""
    flow = _URI.sub("", flow)
    texts = re.findall(r"""(?=['"]([^'"]+)['"])""", flow)
    used = [source for source in sources if source.is_used_by(flow)]
    named = named_homes([source.home for source in sources if source.home_kind != "DataFrame"], goals)
    for source in used:
        yield from source.rows.guesses_on_total(texts) if source.rows else ()
        others = [one for one in sources if one.name.lower() == source.name.lower() and one.home != source.home]
        others = [other for other in others if other not in used]
        if others and (source.home not in named or any(other.home in named for other in others)):
            yield f"It takes {source.name} from {source}, and not from {others[0]}."


def named_homes(homes: Sequence[str], goals: Sequence[str]) -> set[str]:
    """The files and databases that are named by the last goal to name any."""
    by_goal = ({home for home in homes if is_among(home, goal)} for goal in reversed(goals))
    return next(filter(None, by_goal), set())


def is_among(name: str, text: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.IGNORECASE) is not None

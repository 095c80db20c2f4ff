"""The ways in which a line of YAML may have been meant: its indent, its quotes and its punctuation."""

import re
from collections.abc import Iterator

from urirepair_magic.document.keys import FLOW_KEYS, STEP_KEYS
from urirepair_magic.document.references import SUFFIX, TEMPLATE
from urirepair_magic.fixes.candidate import Candidate
from urirepair_magic.fixes.places import quoted, read

_LONGEST_LINE = 2000
_MOST_SUSPECTS = 12
_KEY = re.compile(r"[\s-]*([\w.-]+):")
_ENTRY = re.compile(r"(?P<lead>[ -]*)(?P<key>[\w.-]+): +(?P<value>\S.*?)(?P<comment> +# .*| *)")
_BRACED_ENTRY = re.compile(
    r"(?<=[{,])(?P<lead> *)(?P<key>[\w.-]+): +(?!\{ *[\w.-]+: )"
    r"(?P<value>(?:\{\{[^{}]*\}\}|\{[^{}]*\}|[^{}])+?)(?=, *[\w.-]+: | *\})"
)
_PUNCTUATION = [
    (r"^([ -]*[\w.-]+):(?=\S)(?!//)", r"\1: "),  # key:value
    (r"([{,] *[\w.-]+):(?=[^\s/]|/[^/])", r"\1: "),  # {key:value}
    (r"^( *)-(?=[^\s-])", r"\1- "),  # -id: a
]
_NO_COLON = re.compile(r"^([ -]*([\w.-]+))(?: *= *| +(?!:)|$)")
_LOST_PUNCTUATION = [
    (r"^( *) {2}(?=(id|uri): )", r"\1- "),  # a step without its dash
    (r"(\{.*?: [^{}]*?[^\s,:]) +(?=[\w.-]+: )", r"\1, "),  # {a: 1 b: 2}
]


def suspects(current: Candidate, lines: list[str]) -> list[int]:
    """In valid YAML, the lines that may say something other than what was meant."""
    missing = {(it.field or "").rpartition(".")[2] for it in current.problems if it.code == "missing_field"}
    found = {it.line - 1 for it in current.problems if it.line and it.code not in ("unknown_route", "bad_reference")}
    faults = sorted(found)[:_MOST_SUSPECTS] or [0]
    found |= {it + 1 for it in found if it + 1 < len(lines) and lines[it].rstrip().endswith(":")}
    if missing or current.flow.problems:
        lost = missing | ({*STEP_KEYS, *FLOW_KEYS} if current.flow.problems else set())
        found |= {at for at, line in enumerate(lines) if _key(line).lstrip("-").removesuffix(SUFFIX) in lost}
    homeless = {it.line - 1 for it in current.problems if it.line and it.code == "unknown_field"}
    # An unknown field could be tucked into any open mapping above it, and that would be a guess.
    kept = [at for at in sorted(found) if at < len(lines) and (at not in homeless or _is_misread(lines[at], missing))]
    return sorted(kept, key=lambda at: min(abs(at - it) for it in faults))[:_MOST_SUSPECTS]


def _is_misread(line: str, missing: set[str]) -> bool:
    return "{" in line or _key(line) in (*STEP_KEYS, *missing) or line.lstrip().startswith("-")


def retypings(current: Candidate, lines: list[str], at: int) -> Iterator[str]:
    """Texts that differ in one way, at line `at` or, if the YAML is broken there, at a line that may be the cause."""
    broken = not current.parses
    if broken and re.match(r"[ -]*[\t\xa0]", lines[at]):
        for width in (2, 4, 8):
            yield "\n".join(_with_spaces(it, width) if it[:1] in "\t\xa0" or it == lines[at] else it for it in lines)
    for index in _causes(lines, at) if broken else [at]:
        if len(lines[index]) <= _LONGEST_LINE:
            for line in _respellings(current, lines[index]):
                yield "\n".join([*lines[:index], line, *lines[index + 1 :]])
            yield from ("\n".join(it) for it in _reindented(lines, index))


def _with_spaces(line: str, width: int) -> str:
    return re.sub(r"^\s*(-\s+)?", lambda it: it[0].replace("\xa0", " ").expandtabs(width), line)


def _causes(lines: list[str], at: int) -> list[int]:
    """The line, its neighbours, an open quote, its step's start and what it hangs from: YAML notices faults late."""
    above = [it for it in range(at - 1, max(at - 200, -1), -1) if _has_content(lines[it])]
    below = [it for it in range(at + 1, min(at + 20, len(lines))) if _has_content(lines[it])]
    unclosed = [it for it in above if re.search(r""": +(['"])((?!\1).)*$""", lines[it][:_LONGEST_LINE])]
    starts = [it for it in above if _key(lines[it]) == "id"]
    found = [at, *above[:2], *below[:1], *unclosed[:1], *starts[:1]]
    depth = _indent(lines[above[0]]) if above else 0
    for index in above:
        if _indent(lines[index]) < depth:
            found.append(index)
            depth = _indent(lines[index])
    return list(dict.fromkeys(found))


def _respellings(current: Candidate, line: str) -> Iterator[str]:
    broken = not current.parses
    if (bare := _NO_COLON.match(line)) and is_name(current, bare[2]):
        yield f"{bare[1]}: {line[bare.end() :]}".rstrip()
    for pattern, new in [*_PUNCTUATION, *(_LOST_PUNCTUATION if broken else ())]:
        yield re.sub(pattern, new, line)
    yield _BRACED_ENTRY.sub(lambda it: _quote(it, in_brackets=True), line)
    if (entry := _ENTRY.fullmatch(line)) and (broken or entry["value"][0] == "#") and entry["value"][:2] != "# ":
        yield _quote(entry, in_brackets=False) + entry["comment"]
    if broken and (opened := line.count("{") - line.count("}")) + (listed := line.count("[") - line.count("]")) > 0:
        code, mark, comment = line.partition(" # ")
        yield code.rstrip() + "]" * listed + "}" * opened + mark + comment


def is_name(current: Candidate, word: str) -> bool:
    """Whether it is a key of flows, or a field of one of this flow's routes."""
    routes = (it for it in current.policy.space if it.uri in current.text)
    is_field = any({word, word.removesuffix(SUFFIX)} & it.input_schema["properties"].keys() for it in routes)
    return is_field or word in (*STEP_KEYS, *FLOW_KEYS)


def _quote(entry: re.Match[str], *, in_brackets: bool) -> str:
    """The entry, with its value in quotes if YAML does not read it as typed."""
    lead, key, value = entry["lead"], entry["key"], entry["value"]
    found = read(value, in_brackets)
    if (template := TEMPLATE.fullmatch(value)) and found is None and "." in value:
        return f"{lead}{key.removesuffix(SUFFIX)}{SUFFIX}: {template[1] or template[2]}"
    is_structure = value[0] in "[{" and (value.count(value[0]) > value.count("]" if value[0] == "[" else "}"))
    if (found is not None and found != "") or TEMPLATE.search(value) or is_structure or re.match(r"\{ *\S+: ", value):
        return f"{lead}{key}: {value}"
    if value[0] in "'\"" and (value.endswith(value[0]) or value.count(value[0]) == 1):
        value = value[1:].removesuffix(value[0])
    elif value[0] in "'\"" and not re.match(r"(.).*\1 \w", value):  # Stray marks after a quote are not text.
        return f"{lead}{key}: {value}"
    return f"{lead}{key}: {quoted(value)}"


def _reindented(lines: list[str], at: int) -> Iterator[list[str]]:
    """The line moved to each indent in use around it: alone, with what hangs from it, and with its like below."""
    own = _indent(lines[at])
    around = [it for it in lines[max(at - 30, 0) : at + 30] if _has_content(it)]
    above = [it for it in lines[max(at - 30, 0) : at] if _has_content(it)][-1:]
    indents = {*map(_indent, around), *(len(it) - len(it.lstrip(" -")) for it in around)}
    indents |= {len(it) - len(it.lstrip(" -")) + 2 for it in above if it.rstrip().endswith(":")}
    below = [(index, it) for index, it in enumerate(lines[at + 1 :], at + 1) if _has_content(it)]
    block = next((index for index, it in below if _indent(it) <= own), len(lines))
    run = next(
        (i for i, it in below if _indent(it) < own or (_indent(it) == own and _key(it) in STEP_KEYS)), len(lines)
    )
    for end in dict.fromkeys([at + 1, block, run]):
        for indent in sorted(indents):
            moved = [
                " " * (_indent(it) + indent - own) + it.lstrip(" ") if it.strip() else it for it in lines[at + 1 : end]
            ]
            yield [*lines[:at], " " * indent + lines[at].lstrip(), *moved, *lines[end:]]


def _key(line: str) -> str:
    return found[1] if (found := _KEY.match(line[:200])) else ""


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _has_content(line: str) -> bool:
    return line.strip()[:1] not in ("", "#")

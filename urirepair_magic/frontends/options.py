"""Every flag, declared once as a field of `Options` or of `Settings`, and how a magic's line is read into them."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from urirepair_magic.core.document.problem import UsageError
from urirepair_magic.core.settings import Settings


def _flag(commands: str, help: str, value: str = "", **more: Any) -> Any:
    """`value` is the name of its value, if it takes one. A command written as %run takes it only in a notebook.

    With `repeats=True` it gathers a tuple. `read` turns the flag's name and its text into the value.
    """
    default = () if more.get("repeats") else None if value else False
    return field(default=default, metadata={"commands": commands, "help": help, "flag": value, **more})


def _number(least: int, most: int | None = None) -> Callable[[str, str], int]:
    def read(name: str, text: str) -> int:
        if not (text.isdecimal() and len(text) < 10 and least <= int(text) <= (most or int(text))):
            raise UsageError(
                f"{name} takes a whole number from {least} {f'to {most}' if most else 'up'}, not {text!r}."
            )
        return int(text)

    return read


def _share(name: str, text: str) -> float:
    number = re.fullmatch(r"([0-9]*\.?[0-9]+)(%?)", text)
    if not number or (share := float(number[1] + "e-2" * bool(number[2]))) > 1:
        raise UsageError(f"{name} takes a share from 0 to 1, such as 0.8 or 80%, not {text!r}.")
    return share


def _python_name(name: str, text: str) -> str:
    if not text.isidentifier():
        raise UsageError(f"{name} takes a Python name, such as run, not {text!r}.")
    return text


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)  # Making those two would slow %load_ext.
class Options:
    """One line of a magic or of the terminal."""

    text: str = ""
    """What is not a flag: a goal, a file or some words."""
    typed: Mapping[str, Any] = field(default_factory=dict)
    """Each given flag as it was typed, by its key."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The given flags that are settings."""

    execute: bool = _flag("run repair serve", "Run the steps. Without it, the flow is only checked.")
    repair: bool = _flag("run", "Repair the flow if it fails.")
    flow: str | None = _flag("repair", "Start from this flow.", "FILE")
    run: str | None = _flag("%run repair", "The saved run that repair continues, and that %flow reopens.", "ID")
    insert: bool = _flag("%run", "Insert the latest run's flow, or that of --run, as a cell.")
    workflow: str | None = _flag("%run", "Insert one of the server's workflows as a cell.", "ID")
    edit: bool = _flag("repair", "Take the goal as a change to the latest run's flow, or that of --run.")
    approve: bool = _flag("repair", "Execute the plan that waits, with the values that its card showed.")
    assume_done: bool = _flag("repair", "As --approve, but do not send a cut-off or out-of-date command.")
    connect: tuple[str, ...] = _flag(
        "run repair evaluate routes export serve",
        "Add a .py file, node URL, registry or mcp:COMMAND.",
        "SOURCE",
        repeats=True,
    )
    var: tuple[str, ...] = _flag(
        "run repair evaluate export", "Pass a variable, which a plan may then read.", "NAME[=VALUE]", repeats=True
    )
    jobs: int | None = _flag(
        "run repair evaluate", "Overlap up to N queries and repeatable commands, or trials.", "N", read=_number(1)
    )
    tries: int | None = _flag(
        "run repair evaluate",
        "Ask the planner at most N times (3; 8 in the agent and patch loops).",
        "N",
        read=_number(1),
    )
    loop: str | None = _flag("run repair", "repair, agent or patch.", "NAME")
    verify: str | None = _flag(
        "run repair", "A function, or a flow of queries, that says if the goal is met.", "NAME_OR_FILE"
    )
    llm: bool = _flag("run repair", "Fail if no model is set.")
    save: str | None = _flag("run repair", "Write the flow to this file, if it passed.", "FILE")
    at_least: float | None = _flag(
        "evaluate", "Fail unless each arm is right this often, and no trial is an error.", "SHARE", read=_share
    )
    prune: int | None = _flag(
        "runs", "Delete all but the newest N runs. One that waits is never deleted.", "N", read=_number(0)
    )
    to: str | None = _flag("export", "Where to write flow.yaml and registry.json.", "FOLDER")
    port: int | None = _flag("serve", "The port (8765). With 0, any free one.", "N", read=_number(0, 65535))
    host: str | None = _flag("serve", "The address to listen on (127.0.0.1).", "ADDRESS")
    json: bool = _flag("run repair evaluate routes runs export", "Print JSON.")
    out: str | None = _flag(
        "%run %repair %evaluate", "Bind the Run or the report to this name, on failure too.", "NAME", read=_python_name
    )
    no_raise: bool = _flag("%run %repair %evaluate", "Let the notebook go on after a failure.")

    @classmethod
    def of(cls, text: str, typed: Mapping[str, Any]) -> "Options":
        own: dict[str, Any] = {}
        settings: dict[str, Any] = {}
        for flag in (flag for flag in FLAGS if flag.key in typed):
            given = typed[flag.key]
            value = tuple(given) if flag.repeats else flag.read(flag.name, given) if flag.read else given
            (settings if hasattr(Settings, flag.key) else own)[flag.key] = value
        return cls(text=text, typed=typed, settings=settings, **own)


class Flag(NamedTuple):
    key: str
    value: str
    """What its value is called, or "" for a switch."""
    commands: list[str]
    help: str
    repeats: bool
    read: Callable[[str, str], Any] | None

    @property
    def name(self) -> str:
        return "--" + self.key.replace("_", "-")


def _declared() -> Iterator[Flag]:
    for one in (*fields(Options), *fields(Settings)):
        facts = one.metadata
        if facts.get("flag") is not None:
            commands, repeats = facts["commands"].split(), one.default == ()
            yield Flag(one.name, facts["flag"], commands, facts["help"], repeats, facts.get("read"))


FLAGS = tuple(_declared())
_TOKEN = re.compile(r"""(?:[\w.-]+=){0,2}(?:"[^"]*"|'[^']*')(?!\S)|\S+""")
_NUMBER_SIGN = re.compile(r"(?<!\S)(\w+ # \d+|# of)\b")
_BEFORE_JSON = re.compile(r"(?:[\w.-]+=){1,2}(?=[{\[])")
_GOAL_OR_COMMENT = "The # may be a part of the goal. If so, put the goal in quotes. Before a comment, put two spaces."
_QUOTED = re.compile(r"""((?:[\w.-]+=)?)(?:"([^"]*)"|'([^']*)')""")
_NOT_FOR_ASK = ("--execute", "--allow", "--assume-done", "--flow", "--loop", "--verify")
"""`ask` takes every other flag of `repair`."""


def flags_of(command: str, *, notebook: bool) -> dict[str, Flag]:
    if command == "ask":
        return {name: flag for name, flag in flags_of("repair", notebook=notebook).items() if name not in _NOT_FOR_ASK}
    return {flag.name: flag for flag in FLAGS if {command, "%" * notebook + command} & {*flag.commands}}


def describe_flags(command: str) -> str:
    flags = flags_of(command, notebook=True).values()
    return "\n".join(f"  {flag.name} {flag.value}".ljust(26) + flag.help for flag in flags)


def read_line(line: str, command: str) -> Options:
    """Known flags may lead or trail, and `# ` starts a comment. The rest is `text`, exactly as it was typed.

    In `ask` a comment needs two spaces before it. So it does after a goal, which must lose no words in silence.
    In "the # of orders" and "room # 12" the sign is text.
    """
    flags, found, text = flags_of(command, notebook=True), dict[str, Any](), ""
    tokens = _tokens(line, "  " if command == "ask" or (command == "repair" and _NUMBER_SIGN.search(line)) else "")
    words = [token[0] for token in tokens]
    if command == "ask":
        refuse_flags_of_repair(words)
    start = _read_flags(words, 0, flags, found)
    flagged = (index for index in range(start, len(words)) if words[index].partition("=")[0] in flags)
    end = next((index for index in flagged if _read_flags(words, index, flags, {}) == len(words)), len(words))
    _read_flags(words, end, flags, found)
    if start < end:
        _refuse_misspelt(words[start], flags, leading=True)
        for word in words[max(start, end - 2) : end]:
            _refuse_misspelt(word, flags, leading=False)
        text = line[tokens[start].start() : tokens[end - 1].end()]
        if text[0] in "\"'" and _QUOTED.fullmatch(text):
            text = _unquoted(text)
        elif command == "repair" and line.startswith(" #", tokens[end - 1].end()) and "approve" not in found:
            raise UsageError(_GOAL_OR_COMMENT)
    return Options.of(text, found)


def refuse_flags_of_repair(words: list[str]) -> None:
    if name := next((word for word in words if word.partition("=")[0] in _NOT_FOR_ASK), None):
        raise UsageError(f"{name} is a flag of repair. Asking always runs at once, and only queries, so leave it out.")


def with_flags(line: str, wanted: dict[str, Any]) -> str:
    """The line of a `%%flow` cell, with those of these flags added that it does not give already."""
    given, words = read_line(line, "run").typed, []
    for key, value in wanted.items():
        name = "--" + key.replace("_", "-")
        if isinstance(value, list):
            words += [f"{name} {_quoted(one)}" for one in dict.fromkeys(value) if one not in given.get(key, ())]
        elif value and value != given.get(key) and not (key == "out" and key in given):
            words.append(name if value is True else f"{name} {_quoted(value)}")
    end = max((token.end() for token in _tokens(line)), default=0)
    return " ".join([line[:end], *words]) + line[end:]


def _tokens(line: str, before_comment: str = "") -> list[re.Match[str]]:
    tokens, start = [], 0
    while token := _TOKEN.search(line, start):
        if token[0] == "#" and line.endswith(before_comment, 0, token.start()):
            break
        tokens.append(_json_token(line, token.start()) or token)
        start = tokens[-1].end()
    return tokens


def _json_token(line: str, start: int) -> re.Match[str] | None:
    """`NAME={"who": "Ada Lovelace"}` is one word, for all its spaces."""
    import json

    if not (name := _BEFORE_JSON.match(line, start)):
        return None
    try:
        end = json.JSONDecoder().raw_decode(line, name.end())[1]
    except (ValueError, RecursionError):
        return None
    return None if line[end : end + 1].strip() else re.compile(".*").match(line, start, end)


def _quoted(value: str) -> str:
    """What `_unquoted` reads as the value."""
    if [token[0] for token in _tokens(value)] == [value] and _unquoted(value) == value:
        return value
    return f"'{value}'" if '"' in value else f'"{value}"'


def _read_flags(words: list[str], at: int, flags: dict[str, Flag], found: dict[str, Any]) -> int:
    """Read flags from `at` on, and return where they end."""
    while at < len(words) and (flag := flags.get(words[at].partition("=")[0])):
        _, equals, value = words[at].partition("=")
        at += 1
        if equals and not flag.value:
            raise UsageError(f"{flag.name} takes no value. Write it alone, or leave it out.")
        if flag.value and not equals:
            if at == len(words) or words[at] in flags:
                raise UsageError(f"{flag.name} needs a value: {flag.name} {flag.value}.")
            value, at = words[at], at + 1
        if flag.name == "--var" and re.fullmatch(r"\w+=\{[^}]*", value) and any("}" in word for word in words[at:]):
            raise UsageError(f"--var {value} … is not JSON. Write its texts in double quotes, or put it all in quotes.")
        given = _unquoted(value) if flag.value else True
        found[flag.key] = [*found.get(flag.key, ()), given] if flag.repeats else given
    return at


def _unquoted(text: str) -> str:
    """Backslashes are left alone, as a Windows path needs."""
    quoted = _QUOTED.fullmatch(text)
    return quoted[1] + (quoted[2] or quoted[3] or "") if quoted else text


def _refuse_misspelt(word: str, flags: dict[str, Flag], *, leading: bool) -> None:
    from difflib import get_close_matches

    name = word.partition("=")[0]
    if name in flags or not re.fullmatch(r"(--?|[–—])[a-zA-Z][\w-]*", name):
        return
    near = get_close_matches("--" + name.lstrip("-–—"), flags, 1, 0.8)
    if near or (leading and name.startswith("--")):
        hint = f"Did you mean {near[0]}?" if near else f"The flags are {', '.join(flags)}."
        raise UsageError(f"There is no flag {name}. {hint} To use it as text, put the whole text in quotes.")

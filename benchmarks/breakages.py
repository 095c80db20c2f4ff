"""Seeded ways to break a right flow. Each takes its steps, the routes' input schemas and a `Random`.

A breakage changes the steps in place and gives True, or gives False where the flow has nothing of its kind to break.
Those of `IN_TEXT` work on the lines of YAML instead.
"""

import json
import re
import string

import yaml


def typo(word, random):
    """One letter dropped, doubled, swapped with the next, or replaced by any other."""
    letters = [at for at, it in enumerate(word) if it.isalpha()]
    while letters:
        at = random.choice(letters)
        head, letter, tail = word[:at], word[at], word[at + 1 :]
        middle = random.choice(["", letter * 2, random.choice(string.ascii_lowercase), None])
        wrong = head + tail[:1] + letter + tail[1:] if middle is None else head + middle + tail
        if wrong and wrong != word:
            return wrong
    return word + "x"


def pick(steps, schemas, random, keep):
    """A payload and one of its keys for which `keep(value, is_reference, is_required)` holds, or two Nones."""
    found = []
    for step in steps:
        declared, required = (schemas.get(step["uri"], {}).get(keyword, ()) for keyword in ("properties", "required"))
        for key, value in step["payload"].items():
            refers = key.endswith("_from") and key not in declared
            if keep(value, refers, (key.removesuffix("_from") if refers else key) in required):
                found.append((step["payload"], key))
    return random.choice(found) if found else (None, None)


def on_field(keep, change):
    """A breakage that gives one field another `(key, value)`, in its place, or drops it if `change` gives None."""

    def breakage(steps, schemas, random):
        payload, key = pick(steps, schemas, random, keep)
        if payload is None:
            return False
        entries = [change(key, value, random) if name == key else (name, value) for name, value in payload.items()]
        payload.clear()
        payload.update(filter(None, entries))
        return True

    return breakage


def uri_typo(steps, _, random):
    step = random.choice(steps)
    parts = step["uri"].split("/")
    at = random.choice([at for at, it in enumerate(parts) if it])
    step["uri"] = "/".join([*parts[:at], typo(parts[at], random), *parts[at + 1 :]])
    return True


def uri_without_kind(steps, _, random):
    step = random.choice(steps)
    step["uri"] = re.sub("/(query|command)/", "/", step["uri"])
    return True


def reference_typo(key, value, random):
    parts = value.split(".")
    at = random.choice([at for at, it in enumerate(parts) if not it.isdigit()])
    return key, ".".join([*parts[:at], typo(parts[at], random), *parts[at + 1 :]])


def as_template(key, value, random):
    return key.removesuffix("_from"), random.choice(["${%s}", "{{%s}}", "{{ %s }}"]) % value


def reversed_steps(steps, _, __):
    steps.reverse()
    return len(steps) > 1


def false_dependency(steps, schemas, random):
    """A step is said to wait for the one that reads it."""
    payload, key = pick(steps, schemas, random, is_reference)
    reader = next((written["id"] for written in steps if written["payload"] is payload), None)
    source = next((written for written in steps if reader and written["id"] == payload[key].split(".")[0]), None)
    if source:
        source["depends_on"] = [reader]
    return bool(source)


def on_line(pattern, *replacements):
    def breakage(lines, _, random):
        found = [at for at, it in enumerate(lines) if re.search(pattern, it)]
        if found:
            at = random.choice(found)
            lines[at] = re.sub(pattern, random.choice(replacements), lines[at], count=1)
        return bool(found)

    return breakage


def is_reference(value, refers, _):
    return refers and isinstance(value, str)


IN_DATA = {
    "uri: a typo": uri_typo,
    "uri: no query or command": uri_without_kind,
    "field: a typo": on_field(lambda *_: True, lambda key, value, random: (typo(key, random), value)),
    "field: another name": on_field(
        lambda _, refers, required: required and not refers, lambda _, value, __: ("argument", value)
    ),
    "type: quoted": on_field(
        lambda value, refers, _: not refers and not isinstance(value, str),
        lambda key, value, _: (key, json.dumps(value, ensure_ascii=False)),
    ),
    "type: in a list": on_field(
        lambda value, refers, _: not refers and not isinstance(value, list | dict), lambda key, it, _: (key, [it])
    ),
    "type: out of its list": on_field(
        lambda value, refers, _: not refers and isinstance(value, list) and len(value) == 1,
        lambda key, value, _: (key, value[0]),
    ),
    "reference: a typo": on_field(is_reference, reference_typo),
    "reference: a template": on_field(is_reference, as_template),
    "order: reversed": reversed_steps,
    "order: a false dependency": false_dependency,
}
IN_TEXT = {
    "syntax: a tab": on_line(r"^ {2,4}", "\t"),
    "syntax: a slipped indent": on_line(r"^  ", "", " ", "   ", "    "),
    "syntax: no space": on_line(r"(?<=\w): (?=\S)", ":"),
    "syntax: no colon": on_line(r"(?<=\w):(?= |$)", ""),
    "syntax: no dash": on_line(r"- (?=id:)", "  "),
    "syntax: no quotes": on_line(r"(?<=: )'([#*@%].*|.*: .*)'$", r"\1"),
    "syntax: left open": on_line(r"['}\]]$", ""),
}
LOSSY = {
    "lost: a value": on_field(lambda _, refers, required: required and not refers, lambda *_: None),
    "lost: a reference": on_field(lambda _, refers, required: required and refers, lambda *_: None),
    "lost: a reference's field": on_field(
        is_reference, lambda key, value, _: (key, f"{value.split('.')[0]}.result.answer_text")
    ),
}
SEVERAL = "several: three at once"
NAMES = [*IN_DATA, *IN_TEXT, SEVERAL, *LOSSY]


def broken(case, name, random):
    """The case's right flow as YAML, in block or in inline style, with this breakage. None if it does not apply."""
    steps = json.loads(json.dumps(case["gold"]))
    schemas = {offered["uri"]: offered["inputSchema"] for offered in case["routes"]}
    names = [*random.sample(list(IN_DATA), 2), random.choice(list(IN_TEXT))] if name == SEVERAL else [name]
    in_data = IN_DATA | LOSSY
    if not all(in_data[name](steps, schemas, random) for name in names if name in in_data):
        return None
    style = {"default_flow_style": random.choice([False, None]), "sort_keys": False, "allow_unicode": True}
    first, *rest = yaml.safe_dump({"steps": steps}, width=10_000, **style).splitlines()
    lines = [f"  {other}" for other in rest]
    if not all(IN_TEXT[name](lines, schemas, random) for name in names if name in IN_TEXT):
        return None
    return "\n".join([first, *lines, ""])

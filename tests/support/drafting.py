"""The small catalog that the tests of drafts patch against."""

from urirepair_magic.core.records.flags import Rights
from urirepair_magic.core.routes.marks import routes_of
from urirepair_magic.core.routes.route import Route
from urirepair_magic.core.routes.space import ActionSpace, Policy
from urirepair_magic.packs.basics.text import Text
from urirepair_magic.packs.basics.trigger import Trigger

READ, MAIL, KEEP = "files://host/table/query/read", "mail://host/letter/command/send", "box://host/any/command/keep"


def schema(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


TEXT = {"type": "string"}
ROUTES = [
    Route(READ, dict, name="read", input_schema=schema(["path"], path=TEXT), output_schema=schema(rows={})),
    Route(MAIL, dict, name="mail", input_schema=schema(["text"], text=TEXT, key=TEXT), hidden={"key": "MAIL_KEY"}),
    Route(KEEP, dict, name="keep", input_schema={"type": "object"}, hidden={"key": "BOX_KEY"}),
    Route("cal://host/days/query/count", dict, name="days", input_schema=schema(date=TEXT, date_from=TEXT)),
    *routes_of(Text()),
    *routes_of(Trigger()),
]


def policy(routes=ROUTES, **rights):
    return Policy(ActionSpace(routes), Rights(**rights))


def connect(source, target, kind="connect"):
    return {"operation_type": kind, "block_id": source, "target_block_id": target}

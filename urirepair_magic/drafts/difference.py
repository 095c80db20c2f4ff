"""The operations that turn a draft into a given flow, for planners that write whole flows."""

from itertools import takewhile
from typing import Any

from urirepair_magic.document.flow import Flow, Step
from urirepair_magic.document.references import SUFFIX
from urirepair_magic.document.scalars import untyped
from urirepair_magic.drafts.blocks import Block, Blocks
from urirepair_magic.drafts.catalog import Catalog, slot
from urirepair_magic.drafts.steps import Steps
from urirepair_magic.routes.payload import Payload


def difference(blocks: Blocks, flow: Flow, catalog: Catalog) -> list[dict[str, Any]]:
    """Only steps count: the flow's `allow:` and `registry:` have no operation."""
    wanted = _blocks(flow, blocks, catalog)

    def can_stay(old: str, new: str) -> bool:
        lost = {*blocks[old].after} - {*wanted[new].after}
        lost |= {*blocks[old].reads(catalog)} - {*wanted[new].reads(catalog)}
        return old == new and not lost & wanted.keys()

    # Blocks run in the order of their adds, so from the first that is out of place, all are added anew. So is one
    # that loses an edge, which might close a ring with a new edge before it is gone.
    pairs = zip((it for it in blocks if it in wanted), wanted, strict=False)
    kept = {name for name, _ in takewhile(lambda pair: can_stay(*pair), pairs)}
    options = {it.id: _options(it) for it in flow.steps}
    operations = [_operation("delete", it) for it in blocks if it not in kept]
    for name, block in wanted.items():
        changes = (
            _changes(blocks[name], block, catalog) if name in kept else {"type": block.type, "params": block.params}
        )
        if changes or options[name]:
            operations.append(_operation("edit" if name in kept else "add", name, **changes, **options[name]))
    for name, block in wanted.items():
        standing = kept.intersection(blocks[name].after) if name in kept else ()
        operations += [_operation("connect", it, target_block_id=name) for it in block.after if it not in standing]
    return operations


def _blocks(flow: Flow, current: Blocks, catalog: Catalog) -> Blocks:
    """The flow's steps as blocks. A block that comes back unchanged keeps its templates, and so its format steps."""
    ids = {it.id for it in flow.steps}
    wanted = {it.id: _block(it, ids, catalog) for it in flow.steps}
    steps = Steps(current, catalog)
    now = {it.id: _block(it, ids, catalog) for it in steps.steps}
    changed = {steps.helpers.get(name, [name])[0] for name, it in now.items() if wanted.get(name) != it}
    for block in wanted.values():
        borrowed = (it for it in block.sources(catalog) if it in steps.helpers and steps.helpers[it][0] != block.id)
        changed.update(steps.helpers[it][0] for it in borrowed)
    folded = {name for name, (owner, _) in steps.helpers.items() if owner not in changed}
    return {
        name: current[name] if name in current and name not in changed else it
        for name, it in wanted.items()
        if name not in folded
    }


def _block(step: Step, ids: set[str], catalog: Catalog) -> Block:
    route = catalog.find(step.uri)
    if route is None:
        return Block(step.id, step.uri, untyped(step.payload), after=step.depends_on)
    filled = {name + SUFFIX for name in route.implied}
    params = {key: it for key, it in Payload(step, route, ids).written.items() if key not in filled}
    return Block(step.id, catalog.type_of(route), params, after=step.depends_on)


def _options(step: Step) -> dict[str, Any]:
    """What a block cannot hold, such as `for_each`. It goes into the operation, to be refused and not lost."""
    plain = ("id", "uri", "payload", "depends_on", *step.extra)
    return {key: it for key, it in step.to_dict().items() if key not in plain}


def _changes(old: Block, new: Block, catalog: Catalog) -> dict[str, Any]:
    route = catalog.find(new.type)
    slots = {slot(key, route) for key in new.params}
    params = {key: None for key in old.params if slot(key, route) not in slots}
    params |= {key: it for key, it in new.params.items() if key not in old.params or repr(old.params[key]) != repr(it)}
    retyped = route is None or route is not catalog.find(old.type)
    return {**({"type": new.type} if retyped else {}), **({"params": params} if params else {})}


def _operation(kind: str, block_id: str, /, **more: Any) -> dict[str, Any]:
    return {"operation_type": kind, "block_id": block_id, **more}

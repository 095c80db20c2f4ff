"""The loops, by name."""

from urirepair_magic.document.flow import Flow
from urirepair_magic.loops.agent import agent
from urirepair_magic.loops.patch import patch
from urirepair_magic.loops.repair import repair
from urirepair_magic.loops.session import Session
from urirepair_magic.loops.verify import Probe, verify

LOOPS = {"repair": repair, "agent": agent, "patch": patch}


def enter_loop(session: Session, start: Flow | None, probe: Probe | None, *, approved: bool = False) -> None:
    if probe is None:
        LOOPS[session.run.flags.loop](session, start, approved=approved)
    else:
        verify(session, start, probe, approved=approved)

"""A run that began from a file goes on with that file as it is now."""

from dataclasses import replace

from urirepair_magic.core.document.flow import Flow
from urirepair_magic.core.document.load import load
from urirepair_magic.core.document.problem import UsageError
from urirepair_magic.core.loops.sent_commands import edited_commands
from urirepair_magic.core.loops.session import Session


def edited_flow(session: Session) -> Flow | None:
    """The file's flow, if it has been edited since it last ran. Raises `UsageError` if a plan has taken its place."""
    run = session.run
    file = session.files.root / str(run.flags.file)
    own = [attempt for attempt in run.attempts if attempt.by == "author" and (attempt.steps or attempt.attempt == 1)]
    if not (own and file.is_file()) or run.redact((flow := load(file)).text) == own[-1].yaml:
        return None
    if not run.authored:
        message = f"{run.flags.file} has changed since a planner rewrote its flow, and the two cannot be merged."
        raise UsageError(f"{message} Put it back to go on, or run it anew, which sends its commands again.")
    flow = session.inner_flows.expand(flow)
    if flow.problems or not (ran := next((attempt for attempt in reversed(run.attempts) if attempt.steps), None)):
        return flow
    return replace(flow, problems=tuple(edited_commands(session.flow_of(ran), flow, run.journal, session.space)))

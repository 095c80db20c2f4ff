"""A run that began from a file goes on with that file as it is now."""

from urirepair_magic.core.document.flow import Flow
from urirepair_magic.core.document.load import load
from urirepair_magic.core.document.problem import UsageError
from urirepair_magic.core.loops.session import Session


def edited_flow(session: Session) -> Flow | None:
    """The file's flow, if it has been edited since it last ran. Raises `UsageError` if a plan has taken its place."""
    run = session.run
    if not run.flags.file:
        return None
    file = session.files.root / run.flags.file
    own = [attempt for attempt in run.attempts if attempt.by == "author" and (attempt.steps or attempt.attempt == 1)]
    if not (own and file.is_file()) or run.redact((flow := load(file)).text) == own[-1].yaml:
        return None
    if not run.authored:
        message = f"{run.flags.file} has changed since a planner rewrote its flow, and the two cannot be merged."
        raise UsageError(f"{message} Put it back to go on, or run it anew, which sends its commands again.")
    return session.held_to_sent(session.inner_flows.expand(flow))

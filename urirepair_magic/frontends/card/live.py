"""What goes with a card but is never saved, since it differs from one run to the next: progress, and times."""

from urirepair_magic.core.records.progress import FlowProgress, Progress, RowProgress
from urirepair_magic.core.records.run import Run
from urirepair_magic.frontends.card.card import fitted, style
from urirepair_magic.frontends.card.costs import dollars
from urirepair_magic.frontends.card.graph import graph
from urirepair_magic.frontends.card.markup import Content, Room, join, tag

_SLOW_SECONDS, _MOST_SLOW = 1, 5


def meter(event: Progress, seconds: float) -> str:
    label = Room().clip(event.label)
    words = {
        "plan": f"Asking {label} for a plan",
        "step": f"Running {label}" + (f" ({event.done:,} of {event.total:,} steps done)" if event.total > 1 else ""),
        "item": f"Running {label} ({event.done:,} of {event.total:,} items done)",
    }
    if isinstance(event, RowProgress):
        facts = [f"{event.done:,} of {event.total:,} {event.unit} done"]
        facts += [f"{event.failed:,} failed"] if event.failed else []
        facts.append(f"{_duration(event.seconds_left)} left")
        facts += [f"{dollars(event.dollars)} spent"] if event.dollars else []
        words["item"] = f"Running {label} ({', '.join(facts)})"
    bar = tag("progress", value=event.done, max=event.total) if event.done else tag("progress")
    line = remark(bar, f"\u2002{words[event.kind]} · {seconds:.0f} s")
    drawing = graph(list(event.steps.values()), set(event.running)) if isinstance(event, FlowProgress) else None
    return style() + fitted(lambda room: [line, drawing]) if drawing else line


def slow_steps(run: Run) -> str | None:
    """A sentence that names the slowest steps of all the attempts."""
    times = {step.id: step.seconds for attempt in run.attempts for step in attempt.steps if step.was_tried}
    slow = sorted(((seconds, name) for name, seconds in times.items() if seconds and seconds >= _SLOW_SECONDS))[::-1]
    named = [f"{name[:60]} took {_duration(seconds)}" for seconds, name in slow[:_MOST_SLOW]]
    more = f", and {len(slow) - _MOST_SLOW:,} more" if len(slow) > _MOST_SLOW else ""
    return f"Slow steps: {', '.join(named)}{more}." if slow else None


def remark(*content: Content) -> str:
    """A line among the controls, which has to read well with no style sheet."""
    look = {"style": "font-size:12.5px;line-height:1.5;margin:5px 2px;opacity:.8", "class": "mathjax_ignore"}
    return join(tag("div", content, role="status", **look))


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes:,} min {rest} s" if minutes else f"{seconds:.{1 if seconds < 10 else 0}f} s"

"""The blocks of a small workflow, for the patch loop and the server."""

from flows import LOG, PUT, add

GOAL = "Send a Slack message to #sales when a webhook arrives"
SLACK = "slack://host/message/command/send"
HOOK = add("hook", "trigger_webhook")
TELL = add("tell", "slack", channel="#sales", text="New lead: {{hook.name}}")
TYPO = {**TELL, "type": "slak"}
STARTED, BAD_NOTE = add("started", LOG, event="started"), add("save", PUT, key="", value="ok")

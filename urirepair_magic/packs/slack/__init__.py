"""`slack://`: a message through a Slack incoming webhook."""

import html
import re
from typing import TYPE_CHECKING

from urirepair_magic.core.pack import Pack
from urirepair_magic.core.retry_after import retry_after
from urirepair_magic.core.routes.marks import builtin
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.core.waiting import blocking

if TYPE_CHECKING:
    import httpx

SEND = "slack://host/message/command/send"
SETTING = "SLACK_WEBHOOK_URL"
TIMEOUT = 15.0
LONGEST_TEXT = 40_000
"""Slack would cut a longer message short without saying so."""

_SET_IT = f"Set {SETTING} to the URL of a Slack incoming webhook, in the environment or in .env."
_FAULTY_FIELDS = {
    "channel_not_found": "channel",
    "channel_is_archived": "channel",
    "user_not_found": "channel",
    "posting_to_general_channel_denied": "channel",
    "no_text": "text",
    "invalid_payload": "text",
}
_SENT = {"type": "object", "properties": {"channel": {"type": "string"}, "text": {"type": "string"}}}
_SLACKS_OWN = re.compile(r"https?://hooks\.slack(-gov)?\.com/", re.IGNORECASE)


class Slack:
    @builtin(
        SEND,
        name="slack",
        keywords=("slack", "send", "post", "notify", "message", "channel", "wyślij", "wiadomość", "kanał", "powiadom"),
        hidden={"webhook_url": SETTING},
        output_schema=_SENT,
    )
    def send(self, channel: str, text: str, webhook_url: str | None = None) -> dict[str, str]:
        """Send a message to a Slack channel.

        Args:
            channel: The channel's name, such as #general.
            text: The message.
        """
        if not text.strip():
            raise StepError("text is empty.", "Give the message some text.", field="text")
        if len(text) > LONGEST_TEXT:
            message = f"text has {len(text):,} characters, and Slack takes {LONGEST_TEXT:,}."
            raise StepError(message, "Shorten it, or send it in parts.", field="text")
        if not webhook_url:
            raise StepError(f"{SETTING} is not set.", _SET_IT, category="FAILED_PRECONDITION", stuck=True)
        url = _url_for(channel, webhook_url.strip())
        # Slack gives meaning to &, < and > alone. Escaped, a text cannot ping <!channel> or disguise a link.
        response = _post(url, {"channel": channel, "text": html.escape(text, quote=False)})
        if not response.is_success:
            raise _refusal(response)
        return {"channel": channel, "text": text}


def _url_for(channel: str, setting: str) -> str:
    """An app's webhook posts to its own channel whichever is asked for, and tells nobody. So the setting names it."""
    url, _, own = setting.partition("#")
    if not own and _SLACKS_OWN.match(url):
        message = f"{SETTING} does not say which channel its webhook posts to, so nothing was sent."
        hint = "End it with that channel, as in …/XXXX#sales, or with #* if it is a legacy webhook that posts to any."
    elif own not in ("", "*") and own.casefold() != channel.strip().removeprefix("#").casefold():
        message = f"The webhook posts only to #{own}, so nothing was sent to {channel}."
        hint = f"Set {SETTING} to a webhook of that channel."
    else:
        return url
    raise StepError(message, hint, category="FAILED_PRECONDITION", stuck=True)  # No plan may pick other readers.


def _post(url: str, body: dict[str, str]) -> "httpx.Response":
    import httpx

    try:
        return blocking(httpx.post, url, json=body, timeout=TIMEOUT)
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        raise StepError(f"{SETTING} is not a URL.", _SET_IT, category="FAILED_PRECONDITION", stuck=True) from None
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError):
        message, hint = "Slack cannot be reached, so nothing was sent.", f"Check the network, and {SETTING}."
        raise StepError(message, hint, category="UNAVAILABLE", stuck=True) from None
    except httpx.HTTPError as error:
        raise _unanswered(type(error).__name__) from None


def _refusal(response: "httpx.Response") -> StepError:
    status, cause = response.status_code, response.text.strip()[:100]
    message = f"Slack refused the message: {status} {cause or response.reason_phrase}."
    if status in (502, 504):  # A gateway gave up waiting, and Slack may have posted all the same.
        return _unanswered(f"status {status}")
    if status == 429:
        wait = retry_after(response.headers) or 0
        hint = f"Try again in {wait:.0f} seconds." if wait else "Try again later."
        return StepError(message, hint, category="RESOURCE_EXHAUSTED", stuck=True, retry_after=wait)
    if status >= 500:
        return StepError(message, "Try again later.", category="UNAVAILABLE", stuck=True)
    if field := _FAULTY_FIELDS.get(cause):
        return StepError(message, f"Check the {field}.", field=field)
    return StepError(message, _SET_IT, category="PERMISSION_DENIED", stuck=True)


def _unanswered(cause: str) -> StepError:
    hint = "Look in the channel before you send it again."
    return StepError(f"Slack did not answer ({cause}).", hint, category="UNAVAILABLE", unanswered=True)


PACK = Pack(routes=lambda supplies: [Slack()])

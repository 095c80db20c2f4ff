"""A urirun node's routes, over plain HTTP."""

import json
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import httpx

from urirepair_magic.core.document.problem import UsageError
from urirepair_magic.core.retry_after import retry_after
from urirepair_magic.core.routes.fields import whole_json
from urirepair_magic.core.routes.outcome import Outcome, StepError
from urirepair_magic.core.routes.route import Route
from urirepair_magic.core.waiting import blocking
from urirepair_magic.integrations.urirun.envelope import listed_routes, open_envelope

TOKEN = "URIRUN_NODE_TOKEN"
CONNECT_SECONDS, LIST_SECONDS, RUN_SECONDS = 5.0, 15.0, 300.0
RELIST_SECONDS = 2.0
"""How old the list of routes may be when a run starts, and how long the run waits for a new one."""
_MOST_BYTES = 4 * 1024 * 1024
_PAUSES = (0.05, 0.2, 0.5)
_CHECK_IT = "Check the URL, and that `urirun node serve` is running."


class Node:
    def __init__(self, url: str, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._etag: str | None = None
        self._wants_token = False
        self._listed_at = 0.0
        self._listing: dict[str, Any] = {}
        self._routes: list[Route] = []
        try:
            address = httpx.URL(url.strip())
        except httpx.InvalidURL as error:
            raise UsageError(f"A node's URL is like http://127.0.0.1:8765. {error}") from None
        self._name = f"The node at {address.copy_with(userinfo=b'', query=None)}".rstrip("/")
        self._client = httpx.Client(
            base_url=address,
            # On a kept connection that went stale, nobody could say whether a command had arrived.
            limits=httpx.Limits(max_keepalive_connections=0),
            trust_env=address.host not in ("127.0.0.1", "localhost", "::1"),
        )
        try:
            self._list()
        except StepError as error:
            self.close()
            raise UsageError(f"{error.message} {error.hint or _CHECK_IT}") from None

    def routes(self) -> list[Route]:
        if time.monotonic() - self._listed_at > RELIST_SECONDS:
            with suppress(StepError):  # If the node is down, the step that needs it will say so.
                self._list(RELIST_SECONDS)
            self._listed_at = time.monotonic()
        return self._routes

    def close(self) -> None:
        self._client.close()

    def _list(self, seconds: float = LIST_SECONDS) -> None:
        answer = self._answer(self._request("GET", "routes", None, seconds))
        try:
            listing = {entry["uri"]: entry for entry in answer["routes"]}
            if listing != self._listing:  # New handlers would make a repair run its finished queries again.
                self._routes = listed_routes(listing.values(), self._run)
        except (KeyError, TypeError, ValueError, AttributeError):
            raise StepError(f"{self._name} gives no valid list of routes at /routes.", _CHECK_IT) from None
        self._listing, self._etag, self._listed_at = listing, answer.get("etag"), time.monotonic()

    def _run(self, uri: str, payload: dict[str, Any], is_command: bool) -> Outcome:
        fields = {name: whole_json(value, name) for name, value in payload.items()}
        request = {"uri": uri, "payload": fields, "mode": "execute", "confirm": is_command}
        response = self._post(request) if is_command else self._post_query(request)
        if response.status_code == 409:  # Its routes have changed, and nothing ran.
            try:
                self._list()
            except StepError as error:
                error.unanswered = False
                raise
            response = self._post(request)
        answer = self._answer(response)
        if response.status_code == 500:
            said = str(answer.get("error")).removeprefix("node error: ")[:1000]
            timed_out = "timed out" in said
            raise StepError(said, category="DEADLINE_EXCEEDED" if timed_out else "UNKNOWN", unanswered=timed_out)
        return open_envelope(answer, self._name)

    def _post_query(self, request: dict[str, Any]) -> httpx.Response:
        """A busy node drops connections once its short queue is full, and a query is safe to send again."""
        for pause in _PAUSES:
            try:
                return self._post(request)
            except StepError as error:
                if not (error.unanswered and error.category == "UNAVAILABLE"):
                    raise
            time.sleep(pause)
        return self._post(request)

    def _post(self, request: dict[str, Any]) -> httpx.Response:
        """Ask for a run, pinned to the listing's etag: a node would run a similar route in place of one it has lost."""
        body = json.dumps({**request, "expectEtag": self._etag}, ensure_ascii=False).encode(errors="replace")
        if request["uri"] not in self._listing:
            raise StepError(f"{self._name} no longer offers this route.", code="unknown_route", category="NOT_FOUND")
        if len(body) > _MOST_BYTES:
            raise StepError(f"The payload has {len(body):,} bytes, and a node takes {_MOST_BYTES:,}.", code="limit")
        return self._request("POST", "run", body, RUN_SECONDS)

    def _request(self, method: str, path: str, body: bytes | None, seconds: float) -> httpx.Response:
        token = self._environment.get(TOKEN, "").strip() if self._wants_token else ""
        if not (token.isascii() and token.isprintable()):
            raise StepError(f"{TOKEN} holds characters that a header cannot.", "Copy it again.", stuck=True)
        headers = {"Content-Type": "application/json", **({"X-Urirun-Token": token} if token else {})}
        try:
            timeout = httpx.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS))
            response = blocking(self._client.request, method, path, content=body, headers=headers, timeout=timeout)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, httpx.UnsupportedProtocol) as error:
            cause = str(error).rpartition("] ")[2] or type(error).__name__  # Without [Errno 111].
            message = f"{self._name} cannot be reached ({cause}), so nothing was sent."
            raise StepError(message, _CHECK_IT, category="UNAVAILABLE", stuck=True) from None
        except httpx.TimeoutException:
            message = f"{self._name} did not answer within {seconds:g} s."
            raise StepError(message, None, None, "timeout", "DEADLINE_EXCEEDED", unanswered=True) from None
        except httpx.HTTPError:
            message = f"{self._name} closed the connection before it answered."
            raise StepError(message, _CHECK_IT, category="UNAVAILABLE", unanswered=True) from None
        if response.status_code in (401, 403):
            if not self._wants_token:  # Only a node that asks for the token is given it. Nothing has run.
                self._wants_token = True
                return self._request(method, path, body, seconds)
            message = f"{self._name} {'refuses the token' if token else 'wants a token'}."
            hint = f"Set {TOKEN} to the node's --admin-token, in the environment or in .env."
            raise StepError(message, hint, category="UNAUTHENTICATED", stuck=True)
        return response

    def _answer(self, response: httpx.Response) -> dict[str, Any]:
        try:
            answer = response.json()
        except ValueError:
            answer = None
        if isinstance(answer, dict) and "ok" in answer:
            return answer
        if response.status_code == 429:
            message, wait = f"{self._name} has had too many requests (HTTP 429).", retry_after(response.headers) or 0
            raise StepError(message, "Try again later.", category="RESOURCE_EXHAUSTED", stuck=True, retry_after=wait)
        # This answer is a proxy's. Unless the proxy turned the request down, the node may have received it.
        message = f"{self._name} answered HTTP {response.status_code}, and not as a urirun node does."
        refused = 300 <= response.status_code < 500
        raise StepError(message, _CHECK_IT, category="UNAVAILABLE", unanswered=not refused, stuck=refused)

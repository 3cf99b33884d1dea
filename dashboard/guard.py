"""Who may talk to the server. This covers pages, media, uploads and the websocket alike."""

import hashlib
import hmac
import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HEALTH = "/_stcore/health"
BROWSER_COOKIE = "lesionlens-browser"
# The browser itself then refuses any request to another machine.
_HEADERS = {
    "Content-Security-Policy": "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval';"
    " frame-ancestors 'none'; form-action 'self'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Guard:
    """Without a token, only requests addressed to loopback pass. With one, only its holders."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.token = app, token
        # Cookies ignore ports, so two servers on one machine need different names.
        self.cookie = "lesionlens-" + hashlib.sha256(f"name:{token}".encode()).hexdigest()[:8]
        self.ticket = hashlib.sha256(f"ticket:{token}".encode()).hexdigest()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                _name_browser(HTTPConnection(scope), headers)
            await send(message)

        answer = None if scope["type"] == "lifespan" else self._intercept(HTTPConnection(scope))
        if answer and scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await (answer or self.app)(scope, receive, send_with_headers)

    def _intercept(self, request: HTTPConnection) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        try:
            name, foreign = (
                urlsplit(f"//{host}").hostname,
                origin and urlsplit(origin).netloc != host,
            )
        except ValueError:
            return PlainTextResponse("Malformed Host or Origin header.", 400)
        # Streamlit would answer a foreign origin by looking up this machine's public address.
        if foreign:
            return PlainTextResponse("Requests from other sites are refused.", 403)
        if not self.token:
            refusal = PlainTextResponse("This server answers only as localhost.", 400)
            return None if is_loopback(name or "") else refusal
        if _same(request.query_params.get("token", ""), self.token):
            rest = request.url.remove_query_params("token").query
            path = "/" + request.url.path.lstrip("/\\")
            redirect = RedirectResponse(f"{path}?{rest}" if rest else path, 303)
            redirect.set_cookie(self.cookie, self.ticket, httponly=True, samesite="lax")
            return redirect
        if request.scope["path"] == HEALTH or _same(
            request.cookies.get(self.cookie, ""), self.ticket
        ):
            return None
        return PlainTextResponse("Open the address with the token that the server printed.", 401)


def _name_browser(request: HTTPConnection, response: MutableHeaders) -> None:
    """A random name, by which a browser finds its uploads and drafts again after a reload."""
    is_page = "text/html" in request.headers.get("accept", "")
    if is_page and BROWSER_COOKIE not in request.cookies:
        cookie = f"{BROWSER_COOKIE}={secrets.token_urlsafe(24)}; Path=/; HttpOnly; SameSite=Lax"
        response.append("Set-Cookie", cookie)


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())

"""Who may look at the page, and who may change things through it."""

import hmac
import ipaddress
import re
from dataclasses import dataclass
from http import HTTPStatus

from bottle import BaseRequest, HTTPError

_LOOPBACK_HOST = re.compile(r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
_HOW_TO_GET_THE_TOKEN = "On the device, `edged page` prints the link with the token."


@dataclass(frozen=True)
class Guard:
    """On loopback anyone may look. Everything else needs `token`.

    With `ingress_from`, requests from that address may do everything, and no others get in.
    """

    token: str
    loopback: bool
    ingress_from: str | None = None

    def headers(self) -> dict[str, str]:
        # Home Assistant shows the page in a frame, under its own origin.
        frames = "'self'" if self.ingress_from else "'none'"
        return {
            "Content-Security-Policy": (
                "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
                f"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors {frames}"
            ),
            "Cross-Origin-Resource-Policy": "same-origin",
            "Referrer-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
        }

    def check_sender(self, request: BaseRequest) -> None:
        """Refuses machines and web sites that have no business here."""
        if self.ingress_from:
            # Not `request.remote_addr`, which believes the sender's X-Forwarded-For.
            sender = ipaddress.ip_address(request.environ["REMOTE_ADDR"].removeprefix("::ffff:"))
            if sender != ipaddress.ip_address(self.ingress_from):
                raise HTTPError(HTTPStatus.FORBIDDEN, "Open this page through Home Assistant.")
            # Proxies before Home Assistant may rewrite Host, so the browser's own word is taken.
            site = request.environ.get("HTTP_SEC_FETCH_SITE", "same-origin")
            foreign = request.method == "POST" and site != "same-origin"
        else:
            host = request.environ.get("HTTP_HOST", "")
            own_origins = (None, f"http://{host}", f"https://{host}")
            foreign = request.environ.get("HTTP_ORIGIN") not in own_origins
        if foreign:
            raise HTTPError(HTTPStatus.FORBIDDEN, "Other sites may not use this page.")

    def may_change(self, request: BaseRequest) -> bool:
        if self.ingress_from:
            return True
        bearer = request.environ.get("HTTP_AUTHORIZATION", "").removeprefix("Bearer ")
        given = request.query.get("token", bearer)
        return hmac.compare_digest(given.encode(errors="replace"), self.token.encode())

    def check_look(self, request: BaseRequest) -> None:
        if self.may_change(request):
            return
        if not self.loopback:
            text = f"This page needs its token. {_HOW_TO_GET_THE_TOKEN}"
            raise HTTPError(HTTPStatus.UNAUTHORIZED, text)
        # Another site may point its own name at loopback.
        if not _LOOPBACK_HOST.fullmatch(request.environ.get("HTTP_HOST", "")):
            text = "Open this page as localhost, or allow others with `edged page --network`."
            raise HTTPError(HTTPStatus.FORBIDDEN, text)

    def check_change(self, request: BaseRequest) -> None:
        if not self.may_change(request):
            text = f"Changes need the page's token. {_HOW_TO_GET_THE_TOKEN}"
            raise HTTPError(HTTPStatus.UNAUTHORIZED, text)

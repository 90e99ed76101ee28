"""Tells by which name the server was called, and where the caller is."""

import ipaddress
import re

from starlette.requests import Request

_PROXY_HEADER_MARKS = ("forwarded", "via", "-ip")  # as in X-Forwarded-For and X-Real-IP


def host_name(request: Request) -> str:
    """Returns the name in the Host header, without its port or the brackets of an IPv6 address."""
    name = request.headers.get("host", "localhost").lower()
    return name[1:].partition("]")[0] if name.startswith("[") else name.partition(":")[0]


def is_from_this_machine(request: Request) -> bool:
    """Tells whether the caller is on this machine.

    A local proxy, or another site's page in a local browser, may ask for someone else. Neither counts where it shows.
    """
    own_page = f"http://{request.headers.get('host')}"
    return (
        request.client is not None
        and _is_loopback(request.client.host)
        and (host_name(request) in ("localhost", "0.0.0.0", "::") or _is_loopback(host_name(request)))
        and request.headers.get("origin", own_page) == own_page
        and not any(mark in name for name in request.headers for mark in _PROXY_HEADER_MARKS)
        and request.scope["http_version"] != "1.0"  # This gives away an nginx that adds no header.
    )


def is_from_another_site(request: Request) -> bool:
    """Tells whether a browser sent the request for a page that this server did not serve.

    No page can set these headers. The scheme is not compared, since a proxy may speak HTTPS for the server.
    """
    headers = request.headers
    page = headers.get("origin") or headers.get("referer")
    if page == "null":
        return True
    if relation := headers.get("sec-fetch-site"):  # This holds even where a proxy has rewritten the Host header.
        return relation not in ("same-origin", "none")
    names = [headers.get("host", ""), *headers.get("x-forwarded-host", "").split(",")]
    return page is not None and _site(page) not in filter(None, map(_site, names))


def _site(address: str) -> str:
    """Returns the host and the port of a URL or a Host header, without a default port."""
    return re.sub(r"^https?://|(:80|:443)?(/.*)?$", "", address.strip().lower())


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False

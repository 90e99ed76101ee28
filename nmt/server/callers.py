"""Tells by which name the server was called, and whether the caller is on this machine."""

import ipaddress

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


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False

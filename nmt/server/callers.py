"""Tells who is calling: by which name, and whether from this machine."""

import ipaddress

from starlette.requests import Request

_OF_PROXIES = ("forwarded", "via", "-ip")  # in the names of headers such as X-Forwarded-For and X-Real-IP


def host_name(request: Request) -> str:
    name = request.headers.get("host", "localhost").lower()
    return name[1:].partition("]")[0] if name.startswith("[") else name.partition(":")[0]


def is_from_this_machine(request: Request) -> bool:
    """A proxy or a browser on this machine may ask for someone else, and so does not count where that shows."""
    own_page = f"http://{request.headers.get('host')}"
    return (
        request.client is not None
        and _is_loopback(request.client.host)
        and (host_name(request) in ("localhost", "0.0.0.0", "::") or _is_loopback(host_name(request)))
        and request.headers.get("origin", own_page) == own_page
        and not any(mark in name for name in request.headers for mark in _OF_PROXIES)
        and request.scope["http_version"] != "1.0"  # the only trace of an nginx that is told to add no header
    )


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False

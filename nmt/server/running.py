"""Opens the port, and runs the server on it."""

import ipaddress
import os
import socket
from dataclasses import replace
from urllib.parse import urlsplit

import uvicorn

from nmt.errors import UserError
from nmt.log import log
from nmt.server.app import build_app
from nmt.server.connection import Connection
from nmt.server.models import Models
from nmt.server.rules import Rules
from nmt.server.search_processes import share_searches


def listen(host: str, port: int) -> socket.socket:
    """Opens a socket that listens on the address. Port 0 takes a free one."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        number = getattr(error, "errno", None) or 0
        reason = os.strerror(number) if number > 0 else "no such address"
        raise UserError(f"cannot listen on {host}, port {port}: {reason}. Choose another --host or --port.") from None


def is_local(listener: socket.socket) -> bool:
    """Tells whether only this machine can reach the socket."""
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def address_of(listener: socket.socket) -> str:
    """Returns the URL at which the socket listens."""
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def checked_origin(origin: str) -> str:
    """Checks a value of `--allow-origin`, and returns it as a browser would send it in the Origin header."""
    try:
        parts = urlsplit(origin)
        if origin == "*" or (parts.scheme and parts.hostname and parts.path in ("", "/") and parts.port != 0):
            return origin.lower().rstrip("/").removesuffix(":443" if parts.scheme == "https" else ":80")
    except ValueError:
        pass
    raise UserError(f"--allow-origin {origin}: write a site as in https://example.org, or * for all.")


def server_for(models: Models, rules: Rules, listener: socket.socket, copies: int = 0) -> uvicorn.Server:
    """Returns the server. Its `run([listener])` ends on SIGTERM or Ctrl-C, after the requests in flight.

    So many `copies` of the process are made, which search while there are several requests.
    """
    if is_local(listener) and "*" not in rules.origins:
        allowed = [urlsplit(origin).hostname or "" for origin in rules.origins]
        rules = replace(rules, hosts=["localhost", "127.0.0.1", listener.getsockname()[0], *allowed])
    config = uvicorn.Config(
        build_app(models, rules, copies or 1),
        access_log=False,  # A query string holds the user's text.
        log_config=None,
        log_level="error",
        http=Connection,
        ws="none",
        h11_max_incomplete_event_size=rules.max_head_bytes,
        server_header=False,
    )
    server = _Server(config)
    if copies:
        share_searches(models.translators, copies, listener, lambda: len(server.server_state.tasks) > 1)
    return server


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if waiting := len(self.server_state.tasks):
            log.info(f"Finishing the requests in flight ({waiting}). Ctrl-C again drops them.")
        await super().shutdown(sockets)
        if self.force_exit:  # There is nothing to save, and a running batch cannot be interrupted.
            os._exit(130)

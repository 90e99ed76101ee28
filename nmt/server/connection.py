"""Adds to uvicorn's connections what it leaves to a proxy: a deadline for silent clients, and sending at once."""

import asyncio
import socket

from uvicorn.protocols.http.h11_impl import H11Protocol

_SECONDS_TO_ASK = 10.0


class Connection(H11Protocol):
    """Closes a connection that has gone too long without the whole head of a request, however it trickles."""

    _deadline_to_ask: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        """Starts the wait for the first request."""
        super().connection_made(transport)
        # Otherwise an answer's body waits 40 ms for the client to acknowledge its head.
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._wait_for_request()

    def on_response_complete(self) -> None:
        """Starts the wait for the next request."""
        self._deadline_to_ask.cancel()
        self._wait_for_request()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        """Ends the wait."""
        self._deadline_to_ask.cancel()
        super().connection_lost(exc)

    def _wait_for_request(self) -> None:
        self._deadline_to_ask = self.loop.call_later(_SECONDS_TO_ASK, self._close_if_idle)

    def _close_if_idle(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()

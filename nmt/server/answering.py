"""Takes a request through the checks and the queue to its route, and turns the outcome into a response."""

import asyncio
import hmac
import traceback
from collections.abc import Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from nmt.errors import UserError
from nmt.log import log
from nmt.server.batcher import Batcher
from nmt.server.callers import host_name
from nmt.server.calls import Call, Endpoint
from nmt.server.models import Models
from nmt.server.protocols import protocol_of
from nmt.server.refusal import Refusal
from nmt.server.request_fields import read_fields
from nmt.server.rules import Rules

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_SECONDS_TO_SEND = 30
_SECONDS_FOR_A_PLACE = 10  # Weblate waits 20 s for an answer, and stays away for half an hour after a refusal.


class Answerer:
    """Answers the routes that need the models. Each request waits for its translation in a thread of its own."""

    def __init__(self, models: Models, rules: Rules, short_batches: int) -> None:
        self.models, self.rules, self.batcher = models, rules, Batcher(short_batches)
        self.threads = ThreadPoolExecutor(rules.max_queue, "nmt-request")
        self.places = asyncio.Semaphore(rules.max_queue)

    def close(self) -> None:
        """Finishes the requests in flight, and ends the threads."""
        self.threads.shutdown()
        self.batcher.close()

    async def answer(self, endpoint: Endpoint, request: Request) -> Response:
        """Reads and checks a request, and answers with its route's result, or with an error in its protocol."""
        protocol = endpoint.protocol or protocol_of(request.query_params)
        try:
            self._check_host(request)
            async with asyncio.timeout(_SECONDS_TO_SEND):
                fields = await read_fields(request, endpoint.max_bytes or self.rules.max_bytes, endpoint.ignores_body)
            protocol = endpoint.protocol or protocol_of(fields)
            call = Call(request, fields, protocol, self.models, self.rules, self.batcher)
            if endpoint.is_public:
                return json_response(endpoint.work(call))
            self._check_key(call)
            result = await self._run_in_thread(endpoint, call)
            return result if isinstance(result, Response) else json_response(result)
        except (TimeoutError, ClientDisconnect):
            refusal = Refusal("incomplete", "the request did not arrive whole.")
        except UserError as error:
            refusal = Refusal("bad_request", str(error))
        except Refusal as error:
            refusal = error
        headers = {"Retry-After": "1"} if refusal.code == "busy" else None
        return json_response(protocol.error_body(refusal), protocol.error_status(refusal), headers)

    def _check_key(self, call: Call) -> None:
        key = str(call.fields.get(call.protocol.key_field, ""))
        if self.rules.api_key and not hmac.compare_digest(key.encode(), self.rules.api_key.encode()):
            raise Refusal("wrong_key", f"the API key is missing or wrong. Send it as `{call.protocol.key_field}`.")

    def _check_host(self, request: Request) -> None:
        """Refuses an unknown host name, since another site could point its own name here (DNS rebinding)."""
        if self.rules.hosts is not None and host_name(request) not in self.rules.hosts:
            raise Refusal("wrong_host", "this server answers to localhost only. For another name, use --allow-origin.")

    async def _run_in_thread(self, endpoint: Endpoint, call: Call) -> Any:
        try:
            await asyncio.wait_for(self.places.acquire(), _SECONDS_FOR_A_PLACE)
        except TimeoutError:
            raise Refusal("busy", "too many requests are waiting. Try again soon.") from None
        watcher = asyncio.create_task(_notice_leaving(call))
        try:
            return await asyncio.wrap_future(self.threads.submit(_work, endpoint, call))
        finally:
            watcher.cancel()
            self.places.release()


async def _notice_leaving(call: Call) -> None:
    await call.request.receive()  # After the body, the only message is that the client has gone.
    call.is_abandoned.set()


def _work(endpoint: Endpoint, call: Call) -> Any:
    try:
        return endpoint.work(call)
    except (UserError, Refusal):
        raise
    except CancelledError:
        raise ClientDisconnect from None
    except Exception as error:  # Its message may quote the user's text, so only the traceback is logged.
        frames = "".join(traceback.format_tb(error.__traceback__))
        log.error(f"a request failed with {type(error).__name__}:\n{frames}")
        raise Refusal("failed", "the translation failed. The server's log says where.") from None


def json_response(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """Returns a JSON response with the headers that every answer has."""
    return JSONResponse(content, status, {**HEADERS, **(headers or {})})

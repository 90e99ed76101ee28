"""Answers the routes that store and withdraw corrections, and decides who may use them."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import BaseModel

from nmt.errors import RunError, UserError
from nmt.log import log
from nmt.server.callers import is_from_another_site
from nmt.server.calls import Call, Endpoint
from nmt.server.protocols import Code, Fields, parsed_as
from nmt.server.refusal import Refusal


class _Withdrawal(BaseModel):
    q: str
    source: Code = "auto"
    target: Code


class _Suggestion(_Withdrawal):
    s: str


def suggest(call: Call) -> Fields:
    """Stores `s` as the approved translation of `q`, and answers once it is on the disk."""
    if refusal := refusal_to_write(call):
        raise refusal
    pair = parsed_as(_Suggestion, call.fields)
    call.check_lengths(q=[pair.q], s=[pair.s])
    with _storing():
        call.models.find(pair.source, pair.target).learn(pair.q, pair.s)
    return {"success": True}


def withdraw(call: Call) -> Fields:
    """Removes the correction of `q`. It also succeeds if there is none, so that a client can safely try again."""
    if refusal := refusal_to_write(call):
        raise refusal
    asked = parsed_as(_Withdrawal, call.fields)
    with _storing():
        return {"success": True, "withdrawn": call.models.find(asked.source, asked.target).withdraw(asked.q)}


def refusal_to_write(call: Call) -> Refusal | None:
    """Returns the reason why this caller may not change the corrections, if there is one beside a wrong key."""
    if not call.models.keeps_corrections:
        return Refusal("no_corrections", "this server keeps no corrections. Start it with --corrections FILE.")
    if is_from_another_site(call.request):
        return Refusal("other_site", "another site's page may not send corrections. Use the server's own page.")
    if not call.shows_memory:
        remedy = "For other machines, or behind a proxy, start it with --api-key."
        return Refusal("key_needed", f"this server takes corrections only from its own machine. {remedy}")
    return None


@contextmanager
def _storing() -> Iterator[None]:
    try:
        yield
    except (RunError, UserError) as error:
        if isinstance(error, UserError) and not isinstance(error.__cause__, OSError):
            raise  # The pair is at fault, and not the disk.
        log.error(str(error))
        raise Refusal("not_stored", "the change could not be stored. The server's log says why.") from None


ENDPOINTS = [Endpoint("/suggest", suggest), Endpoint("/withdraw", withdraw)]

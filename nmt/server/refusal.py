"""Defines the error with which the server answers a request that it does not carry out."""

from typing import Literal

Code = Literal[
    "bad_request",
    "unknown_pair",
    "too_long",
    "wrong_key",
    "wrong_host",
    "other_site",
    "key_needed",
    "no_corrections",
    "not_found",
    "wrong_method",
    "incomplete",
    "too_large",
    "busy",
    "failed",
    "not_stored",
]
_STATUS: dict[Code, int] = {
    "bad_request": 400,
    "unknown_pair": 400,
    "too_long": 400,
    "wrong_key": 403,
    "wrong_host": 403,
    "other_site": 403,
    "key_needed": 403,
    "no_corrections": 403,
    "not_found": 404,
    "wrong_method": 405,
    "incomplete": 408,
    "too_large": 413,
    "busy": 429,
    "failed": 500,
    "not_stored": 507,
}


class Refusal(Exception):
    """Holds a code for programs, a reason for people, and the HTTP status that goes with the code."""

    def __init__(self, code: Code, reason: str) -> None:
        super().__init__(reason)
        self.code, self.reason, self.status = code, reason, _STATUS[code]

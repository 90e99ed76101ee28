"""Says what the name of an encoding means: what it does to a browser, or else what it does to Python."""

import codecs

import webencodings

from nmt.errors import UserError

AS_BROWSERS = "nmt-as-browsers"
"""An error handler as strict as `strict`, but for the bytes that Python's Windows code pages leave out."""


def find_encoding(name: str) -> webencodings.Encoding | None:
    """Looks a name up. To a browser, `iso-8859-1` is Windows' code page, which has `€`."""
    own = python_name(name)
    found = (name.isascii() and webencodings.lookup(name)) or (own and webencodings.lookup(own.replace("_", "-")))
    if not found or found.name == "replacement":  # which stands for those that browsers have given up
        return webencodings.Encoding(own, codecs.lookup(own)) if own else None
    return webencodings.lookup("gb18030") if found.name == "gbk" else found  # the standard gives both one decoder


def encoding_named(name: str) -> webencodings.Encoding:
    if found := find_encoding(name):
        return found
    raise UserError(f"unknown encoding {name!r}. Try utf-8, cp1252, gb18030 or shift_jis.")


def python_name(name: str) -> str | None:
    """Gives the codec that Python has under this name, if it is one for text."""
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        return None
    return codecs.lookup(name).name


def _left_out(error: UnicodeError) -> tuple[str, int]:
    if isinstance(error, UnicodeDecodeError):
        byte = error.object[error.start]
        if error.encoding == "charmap" and 0x80 <= byte < 0xA0:
            return chr(byte), error.start + 1
        if error.encoding == "gb18030" and byte == 0x80:
            return "€", error.start + 1
    raise error


codecs.register_error(AS_BROWSERS, _left_out)

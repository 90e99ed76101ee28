"""Looks up encodings by name: first as a browser understands the name, and then as Python does."""

import codecs

import webencodings

from nmt.errors import UserError

AS_BROWSERS = "nmt-as-browsers"
"""Names a decoding error handler that is strict, except for the bytes that Windows' code pages leave out."""


def find_encoding(name: str) -> webencodings.Encoding | None:
    """Returns the encoding of this name, or None. To a browser, `iso-8859-1` is Windows' code page, with `€`."""
    codec = python_name(name)
    encoding = (name.isascii() and webencodings.lookup(name)) or (
        codec and webencodings.lookup(codec.replace("_", "-"))
    )
    if not encoding or encoding.name == "replacement":  # which stands for those that browsers have given up
        return webencodings.Encoding(codec, codecs.lookup(codec)) if codec else None
    return webencodings.lookup("gb18030") if encoding.name == "gbk" else encoding  # the standard gives both one decoder


def encoding_named(name: str) -> webencodings.Encoding:
    """Returns the encoding of this name, or raises an error that suggests common ones."""
    if encoding := find_encoding(name):
        return encoding
    raise UserError(f"unknown encoding {name!r}. Try utf-8, cp1252, gb18030 or shift_jis.")


def python_name(name: str) -> str | None:
    """Gives the codec that Python has under this name, if it is one for text."""
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        return None
    return codecs.lookup(name).name


def _left_out(error: UnicodeError) -> tuple[str, int]:
    """Decodes the few bytes that browsers take and Python's codecs do not, and raises the error for any other."""
    if isinstance(error, UnicodeDecodeError):
        byte = error.object[error.start]
        if error.encoding == "charmap" and 0x80 <= byte < 0xA0:
            return chr(byte), error.start + 1
        if error.encoding == "gb18030" and byte == 0x80:
            return "€", error.start + 1
    raise error


codecs.register_error(AS_BROWSERS, _left_out)

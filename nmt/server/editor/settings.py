"""Tells the page which directions there are, and how each language is written."""

from babel import Locale

from nmt.languages import base_code, full_code, is_variety, usual_script
from nmt.server.calls import Call
from nmt.server.editor.documents import MAX_FILE_BYTES
from nmt.server.protocols import Fields

_RIGHT_TO_LEFT_SCRIPTS = ("Adlm", "Arab", "Hebr", "Mand", "Mend", "Nkoo", "Rohg", "Samr", "Syrc", "Thaa", "Yezi")
_UNSPACED_SCRIPTS = ("Hans", "Hant", "Jpan")


def settings(call: Call) -> Fields:
    """Returns each direction under its model's own codes, and the size of the largest file."""
    directions = [{"source": described(source), "target": described(target)} for source, target in call.models.pairs]
    return {"directions": directions, "fileLimit": MAX_FILE_BYTES}


def described(code: str) -> Fields:
    """Returns a language's name, its tag for HTML, its direction, and what it puts between sentences."""
    name, script = Locale("en").languages.get(base_code(code), code), usual_script(code)
    return {
        "code": code,
        "name": f"{name} ({code})" if is_variety(code) and name != code else name,
        "tag": full_code(code),
        "dir": "rtl" if script in _RIGHT_TO_LEFT_SCRIPTS else "ltr",
        "space": "" if script in _UNSPACED_SCRIPTS else " ",
    }

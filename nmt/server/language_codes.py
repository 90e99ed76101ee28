"""Relates a model's language codes to those that clients use."""

from nmt.languages import base_code, script_and_region, usual_script

_LIBRETRANSLATE_CODES = {"pb": "pt-BR", "zt": "zh-Hant"}


def understood(code: str) -> str:
    """Returns the standard tag for a client's code."""
    return _LIBRETRANSLATE_CODES.get(code.lower(), code)


def spellings(code: str) -> list[str]:
    """Returns a model's code, and then the others under which a client such as Weblate looks for that language.

    Weblate falls back from any variety to the bare code. That is left out where it would stand for another variety.
    """
    tag = understood(code)
    base, (script, region) = base_code(tag), script_and_region(tag)
    found = [code, "-".join(filter(None, [base, script, region]))]
    if base == "zh":
        found.append(f"zh-{usual_script(tag)}")
    elif usual_script(tag) != usual_script(base):
        found.append(f"{base}-{usual_script(tag)}")
    elif (base, region) != ("pt", "BR"):
        found.append(base)
    if base in ("no", "nb"):
        found += ["nb", "nb-NO"]
    return list(dict.fromkeys(found))

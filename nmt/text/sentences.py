"""Cuts a paragraph into parts that a model can translate."""

import re
from collections.abc import Callable

_SENTENCE_END = re.compile(r"""[.!?…؟।]+["'”“’»)\]]*\s+|[。！？]+["”’」』）]*""")
_CLAUSE_END = re.compile(r"[,;:–—،]\s+|[，；、：]")
_ABBREVIATION = re.compile(r"\b([^\W\d]|\d\d?|Mrs?|Ms|Dr|Prof|St|Sra?|Nr|No|vs|bzw|ca)\.\s+$")


def split_paragraph(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Its sentences. One that does not fit is halved, at a comma or a space where there is one."""
    parts, start = [], 0
    for end in _SENTENCE_END.finditer(text):
        abbreviated = _ABBREVIATION.search(text, max(start, end.end() - 12), end.end())
        if not abbreviated:
            parts += _halve(text[start : end.end()].strip(), fits)
            start = end.end()
    return parts + _halve(text[start:].strip(), fits)


def _halve(text: str, fits: Callable[[str], bool]) -> list[str]:
    if len(text) < 2 or fits(text):
        return [text] if text else []
    middle = cut = len(text) // 2
    for boundary in (_CLAUSE_END, re.compile(" ")):
        cuts = [found.end() for found in boundary.finditer(text, middle // 2, middle + middle // 2)]
        if cuts:
            cut = min(cuts, key=lambda position: abs(position - middle))
            break
    return _halve(text[:cut].strip(), fits) + _halve(text[cut:].strip(), fits)

"""Holds the stages that cut a text at its blocks, read its escapes, and spell its codes out for a bare network."""

import html
import re
import unicodedata
from dataclasses import dataclass, replace
from functools import partial

from nmt.stages.stage import Draft, Passage, Segment, answered, changed, joined
from nmt.text.codes import Mark

_ESCAPE = re.compile(r"&(?:[A-Za-z]\w{1,30}|#\d{1,7}|#[xX][\dA-Fa-f]{1,6});|(?<!\\)\\(?:u[\dA-Fa-f]{4}|['\"])")
_NOTE = re.compile(r"(?<=[^\W\d][.!?])[][\d,*†]{1,9}")


@dataclass(frozen=True)
class Blocks:
    """This stage cuts a text at the codes that no sentence runs over, so that prose stays in its block."""

    when: str
    """This is `always`, `long` or `never`. Only with the first does a line break before a new sentence cut too."""

    def __call__(self, segment: Segment) -> Passage | None:
        """Hands on each block that has any prose, and keeps the codes between them for the translation."""
        if not segment.marks:
            return None
        text = segment.text
        if not text.strip():
            return answered(Draft(text, marks=segment.marks))
        cuts = sorted({mark.offset for mark in segment.marks if self._cuts(mark, segment)} | _footnotes(segment))
        blocks = [(start, text[start:end]) for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]
        ranges = [(at + len(block) - len(block.lstrip()), at + len(block.rstrip())) for at, block in blocks]
        if len(ranges := [(start, end) for start, end in ranges if start < end]) < 2:
            return None
        pieces = segment.split(ranges)
        parts = [replace(segment.holding(piece), matches=()) for piece in pieces[1::2]]
        return Passage(parts, lambda drafts: joined(drafts, pieces[::2]))

    def _cuts(self, mark: Mark, segment: Segment) -> bool:
        if mark.code.boundary != "line":
            return mark.code.boundary == "block" and self.when != "never"
        starts_anew = not segment.text[mark.offset : mark.offset + 3].lstrip()[:1].islower()
        return starts_anew and self.when == "always" and not segment.has_close_match


def _footnotes(segment: Segment) -> set[int]:
    """Returns the edges of each footnote's sign between two sentences, as in `runs.<sup>1</sup> A`."""
    pairs = ((segment.marks[first].offset, segment.marks[last].offset) for first, last in segment.mates.items())
    notes = (pair for pair in pairs if _NOTE.fullmatch(segment.text, *pair))
    return {
        edge
        for start, end in notes
        if segment.text[end : end + 2].istitle() or end == len(segment.text)
        for edge in (start, end)
    }


def read_escapes(segment: Segment, only_spaces: bool = False) -> Passage | None:
    """Reads `caf&eacute;` as `café`. Where the translation has such a character, it is spelt in the same way."""
    if "&" not in segment.text and "\\" not in segment.text:
        return None
    found = [(match, _character(match[0])) for match in _ESCAPE.finditer(segment.text)]
    plain = set(_ESCAPE.sub("", segment.text)) if found else set()
    # A sign that is there both ways may be markup in the one and text in the other, and so stays escaped.
    found = [(match, new) for match, new in found if len(new) == 1 and (new.isalpha() or new not in plain)]
    found = [(match, new) for match, new in found if _is_unprinted(new) or (new.isprintable() and not only_spaces)]
    if not (escapes := {character: match[0] for match, character in found}):
        return None

    def finish(draft: Draft) -> Draft:
        kept = {offset for match in _ESCAPE.finditer(draft.text) for offset in range(*match.span())}
        places = ((at, each) for at, each in enumerate(draft.text) if each in escapes and at not in kept)
        return draft.edited((at, at + 1, escapes[each]) for at, each in places)

    plainly = {match[0]: character for match, character in found}
    prefix = segment.prefix.changed(partial(_ESCAPE.sub, lambda match: plainly.get(match[0], match[0])))
    segment = replace(segment, prefix=prefix)
    return changed(segment.edited((*match.span(), character) for match, character in found), finish)


def _is_unprinted(character: str) -> bool:
    """Tells whether a character is a special space, or is invisible, as a soft hyphen is."""
    return character != " " and unicodedata.category(character) in ("Zs", "Cf")


def _character(escape: str) -> str:
    if escape.startswith("&"):
        return html.unescape(escape)
    return chr(int(escape[2:], 16)) if escape[1] == "u" else escape[1]


def spell_codes(segment: Segment) -> Passage | None:
    """Hands on a text with its codes spelt out, as a network without protection has learnt to read them."""
    return changed(replace(segment, text=str(segment), marks=())) if segment.marks else None

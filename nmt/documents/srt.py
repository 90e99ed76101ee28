"""Translates SRT subtitles: each cue's text, or each utterance where a cue has several."""

import re
from itertools import pairwise

from nmt.config.schema import Languages
from nmt.documents.unit import Edit, Translate, Unit, edited, with_codes
from nmt.errors import UserError
from nmt.languages import base_code
from nmt.text.codes import Code
from nmt.text.files import TextFile
from nmt.text.inline import tag_code
from nmt.text.subtitles import MARKUP, has_times, in_lines, unwrapped, utterances

_MARKUP = re.compile(f"({MARKUP})")


def translate_srt(file: TextFile, text: str, languages: Languages, translate: Translate) -> str:
    """Returns the subtitles translated, with each utterance on as many lines as before."""
    if not has_times(text):
        raise UserError(f"{file} has no time codes, so it is not an SRT file. For plain lines, give --lines.")
    found, edits = list(utterances(text, base_code(languages[0]))), []
    units = [Unit(with_codes(unwrapped(text, lines), _MARKUP, _code), _escape, lines[0][0]) for lines in found]
    for lines, result in zip(found, translate(units), strict=True):
        if result and result.written is not None:
            breaks = [text[end:start] for (_, end), (start, _) in pairwise(lines)]
            first, *others = in_lines(result.written, len(lines))
            edits.append(Edit(lines[0][0], lines[-1][1], first + "".join(map(str.__add__, breaks, others))))
    return edited(text, edits)


def _code(markup: str, number: int) -> Code:
    if style := re.fullmatch(r"\{(?:\\([bius])[01]|/?([bius]))\}", markup):  # `{\i1}` and `{\i0}` are a pair
        slash = "/" if "0" in markup or "/" in markup else ""
        return tag_code(f"<{slash}{style[1] or style[2]}>", markup)
    return tag_code(markup if re.match("</?[A-Za-z]", markup) else f'<wbr id="{number}"/>', markup)


def _escape(text: str) -> str:
    """Replaces what would be read as markup or as a new cue with something like it, since SRT has no escapes."""
    text = re.sub(r"<(?=/?[A-Za-z])", "‹", re.sub(r"\s*[\r\n]\s*", "\n", text))
    return text.replace("-->", "→").replace("{\\", "{")

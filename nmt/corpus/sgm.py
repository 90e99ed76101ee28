"""Reads segments from WMT's .sgm files and IWSLT's XML. Both are often not well-formed, so no XML parser is used."""

import html
import re
from collections.abc import Iterator

from nmt.config.schema import Languages
from nmt.corpus.pairs import Reading, numbered
from nmt.errors import UserError
from nmt.log import log
from nmt.text.aligned import aligned
from nmt.text.files import TextFile
from nmt.text.lines import as_declared, check_length, read_raw_lines

_TAG = re.compile(r"<(/?)(seg|doc|srcset|refset|tstset)\b([^<>]*)>", re.IGNORECASE)
_AUTHOR = re.compile(r"""(?:sysid|refid)\s*=\s*["']?([^"'\s]*)""", re.IGNORECASE)
_ENTITY = re.compile(r"&#?\w{1,30};")  # only with its semicolon, since `&copy=1` may be part of a link
_ABOUT_TALK = re.compile(r"\s*</?(url|keywords|speaker|talkid|title|description|reviewer|translator|doc|transcript)\b")


def read_segments(file: TextFile, side: int) -> Iterator[str]:
    """Returns one side's segments. Of several sets, `side` picks one, and of several authors the first is read."""
    file = as_declared(file)
    groups = list(dict.fromkeys(group for group, _ in _segments(file)))
    if not groups:  # IWSLT's training files have plain lines between the facts about each talk
        return (line for line in read_raw_lines(file) if not _ABOUT_TALK.match(line))
    on_side = [group for group in groups if (group[0] == "srcset") == (side == 0)] or groups
    if len(on_side) > 1:
        log.warning(f"{file} has {len(on_side)} translations of its text. Only the first ({on_side[0][1]}) is read.")
    return (text for group, text in _segments(file) if group == on_side[0])


def read_sgm(file: TextFile, languages: Languages) -> Reading:
    """Reads a file that holds both a source set and a set of translations."""
    if len({kind == "srcset" for (kind, _), _ in _segments(as_declared(file))}) != 2:
        remedy = "Give it and its mate as {source: FILE, target: FILE}."
        raise UserError(f"{file} holds the segments of one language. {remedy}")
    rows = aligned([file, file], [read_segments(file, side) for side in (0, 1)])
    return Reading(str(file), "segments", numbered(rows))


def _segments(file: TextFile) -> Iterator[tuple[tuple[str, str], str]]:
    """Yields each segment's text, after its group: the kind of its set, and its author."""
    kind, author, text, start = "", "", None, 0
    for number, line in enumerate(read_raw_lines(file), start=1):
        place = 0
        for tag in _TAG.finditer(line):
            name, closes = tag[2].lower(), bool(tag[1])
            if name == "seg" and closes and text is not None:
                text += line[place : tag.start()]
                yield (kind, author), _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
                text = None
            elif name == "seg" and not closes:
                if text is not None:
                    raise _unclosed(file, start)
                if tag[3].endswith("/"):
                    yield (kind, author), ""
                else:
                    text, start, place = "", number, tag.end()
            elif text is None and not closes:
                named = _AUTHOR.search(tag[3])
                kind, author = (kind, author) if name == "doc" else (name, "")
                author = named[1] if named else author
        if text is not None:
            text += line[place:] + " "
            check_length(text, file, start)
    if text is not None:
        raise _unclosed(file, start)


def _unclosed(file: TextFile, line: int) -> UserError:
    return UserError(f"{file}, line {line}: a <seg> is not closed. The file may be cut off.")

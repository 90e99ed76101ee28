"""Finds the tokens that do not look like prose, whether or not a pattern in `spans.py` names their syntax.

A token's shapes are its marks, each with its place among the letters: `[[name]]` has `[[a` and `a]]`, and `key=value`
has `a=a`. The marks of ordinary writing, such as an inner hyphen or a closing comma, give no shape. A token with a
shape is kept whole, unless the corpus has shown that shape to be prose, as `[a` and `a]` are in lines of usage.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

import regex

from nmt.text.spans import Span, find_spans, replace_spans
from nmt.text.words import UNSPACED

LITERAL = "literal"
"""This is the shape of a token that its letters give away, such as `dd/MM/yyyy`, `[y/N]` or a quoted `'no-cache'`."""
_NAMED = "\x01"  # masks a span that a pattern names, which counts as letters inside a longer token
_LONGEST_TOKEN = 200
_WORDS = r" ?[\w$][\w.,:|=$' -]{0,60}?"
_GROUPS = [
    # Brackets that are doubled, or that have a sigil, may hold several words.
    rf"[$%#@!]?(?:\[{{2,3}}{_WORDS}\]{{2,3}}|<{{2,3}}{_WORDS}>{{2,3}}|\(\({_WORDS}\)\)|[⟦⟨⟪]{_WORDS}[⟧⟩⟫])",
    rf"(?<![A-Za-z\d])(?:[$%#@](?:\({_WORDS}\)|\[{_WORDS}\]|<{_WORDS}>)|[$@]\p{{L}}{{1,20}}\({_WORDS}\))",
    rf"[(\[<{{](?P<inner>[$%#@*=~|?!+]){{1,2}}[=-]?{_WORDS}(?P=inner){{1,2}}[)\]>}}]",
    # So may braces, unless they hold a form of an ICU message, and so may a pair of sigils.
    r"\{(?<!, ?(?:plural|select\w*),.{0,400})(?:\w+(?: \w+){1,2}| \w+(?: \w+){0,2} )\}",
    rf"\*\|{_WORDS}\|\*|(?P<double>[$%#@]{{2}}) ?\w+ ?(?P=double)",
    r"(?<![A-Za-z\d])(?P<outer>[$%#@]{1,2})\p{L}\w+(?: \w+){1,2}(?P=outer)(?![A-Za-z\d])",
    # So may a formula of TeX, and a shortcode with attributes.
    r"\$\$[^$]{1,200}\$\$|\\\(.{1,200}?\\\)|\\\[.{1,200}?\\\]",
    r"""\[[\w-]{1,40}(?: [\w-]{1,40}=(?:"[^"]{0,200}"|'[^']{0,200}'|[^\s\[\]]{1,200}+)){1,20} ?/?\]""",
    # Single square brackets hold at most two words, and are no Markdown link. Round ones may hold a choice of letters.
    r"\[(?:[^\s\[\]<>]{1,80}|\p{L}{1,40} \p{L}{1,40})\](?!\()|\(\p{L}(?:[/|]\p{L}){1,9}\)",
]
# A quick test that most prose fails.
_MAY_HAVE_SHAPE = re.compile(r"""[#-&(+/<->@\[-`{-~§¤⟦⟨⟪]|[:!?]\S|["'‘“„«]\w+-|(\w)\1(?:\1|[-.](\w)\2)""")
# Any other token ends at a space, a quotation mark or a bracket, but for the brackets of a call such as `main()`.
_RUN = regex.compile(
    rf"""(?:[[\w!-~§¤’{_NAMED}]--[{UNSPACED}"()\[\]{{}}]]|(?<=[\w{_NAMED}])\([^\s()]{{0,80}}\))+""", regex.V1
)
_CORE = regex.compile(r"(?:['`*.>-]|~~)*+(?P<core>(?P<sigil>[:!?]*).*?(?P=sigil)?)(?:['’*.,:;!?-]|~~|(?<!<.*)>)*")
_PROSE_MARKS = regex.compile(
    rf"[-'’`/,*]|(?<!{_NAMED})\.|\.(?![\p{{Ll}}{_NAMED}])"  # but `$user.name` is one code
    rf"|(?<=\w)(?:[;!?|]+(?=\w)|:(?={_NAMED}|\d)|(?::|-?>)(?=\p{{Lu}}\p{{Ll}}))"  # where a space was left out
    r"|(?<=\w\w)\(\p{L}{1,3}\)$"  # an optional ending, as in `file(s)`
)
_MARK = regex.compile(r"([^\w ])\1*")
_FIELDS = regex.compile(r"[\[(]?(?:(\p{L})\1{0,4}(?:[-/.:|](?=\p{L})|[\])]?$))++")
_NO_FIELDS = regex.compile(r"\p{L}\p{L}?|\p{L}(?:[-.]\p{L})+|\p{Lu}/\p{Lu}")  # such as `e.g.` and `I/O`
_QUOTED = regex.compile(rf"""(?<=["'‘“„«])[\w{_NAMED}]+(?:-[\w{_NAMED}]+)+(?=["'’”“»](?!\w))""")
_STARTS_WORD = regex.compile(r"%(?!s)[a-z]{3}")  # `%page` is one name, though `%s` often has a word right after it


@cache
def _any_group() -> regex.Pattern[str]:
    return regex.compile(rf"(?=[$%#@!\[<({{⟦⟨⟪*\\])(?:{'|'.join(_GROUPS)})", regex.S)  # the first sign rules most out


@lru_cache(maxsize=8)
def shaped_tokens(text: str) -> dict[Span, frozenset[str]]:
    """Returns each token that has a shape, in order, with its shapes."""
    if not _MAY_HAVE_SHAPE.search(text):
        return {}
    named = find_spans(text)
    masked = replace_spans(text, named, lambda span: _mask(span, text))
    inside = {offset for span in named for offset in range(span.start + 1, span.end)}
    groups = [Span(*each.span(), "code", each[0]) for each in _any_group().finditer(text)]
    groups = [group for group in groups if inside.isdisjoint((group.start, group.end))]
    cores = [
        Span(start, end, "code", masked[start:end]) for start, end in _cores(replace_spans(masked, groups, _blank))
    ]
    found = {}
    for start, end, _, token in sorted(groups + cores):
        is_quoted = (quoted := _QUOTED.match(masked, start)) and quoted.end() == end
        is_literal = is_quoted or (_FIELDS.fullmatch(token) and not _NO_FIELDS.fullmatch(token))
        if shapes := frozenset([LITERAL] if is_literal else _shapes(token)):
            found[Span(start, end, "code", text[start:end])] = shapes
    return found


def conserved_spans(text: str, prose_shapes: frozenset[str] = frozenset()) -> tuple[Span, ...]:
    """Returns, in order, the tokens with a shape that is not prose, and the named spans that are outside them."""
    tokens = [token for token, shapes in shaped_tokens(text).items() if not shapes <= prose_shapes]
    if not tokens:
        return find_spans(text)
    spans: list[Span] = []
    for span in sorted([*tokens, *find_spans(text)], key=lambda span: (span.start, -span.end)):
        if not spans or span.start >= spans[-1].end:
            spans.append(span)
        elif span.kind == "placeholder":  # a program fills it, so the token round it has to keep its order too
            spans[-1] = spans[-1]._replace(kind=span.kind)
    return tuple(spans)


def _mask(span: Span, text: str) -> str:
    """Masks a named span. Markup, an entity and an escape part the words on either side, and the others join them."""
    if span.kind == "number":
        return "0" * len(span.text)
    if _STARTS_WORD.match(text, span.start):
        return span.text
    return _blank(span) if span.text[0] in "<&\\`" else _NAMED * len(span.text)


def _blank(span: Span) -> str:
    return " " * len(span.text)


def _cores(masked: str) -> Iterator[tuple[int, int]]:
    """Yields the range of each token, without the sentence's punctuation round it."""
    for run in _RUN.finditer(masked):
        if not run[0].isalnum() or len(set(run[0])) == 1:
            core = _CORE.fullmatch(run[0]) if len(run[0]) <= _LONGEST_TOKEN else None
            if core and core["core"]:
                yield run.start() + core.start("core"), run.start() + core.end("core")


def _shapes(token: str) -> Iterator[str]:
    """Yields the shapes of a masked token. One without letters has none."""
    plain = _PROSE_MARKS.sub(" ", token).replace(_NAMED, "a")
    letters = [offset for offset, character in enumerate(plain) if character.isalnum()]
    if any(plain[offset].isalpha() for offset in letters):
        for mark in _MARK.finditer(plain):
            yield ("a" if mark.start() > letters[0] else "") + mark[0][:2] + ("a" if mark.start() < letters[-1] else "")

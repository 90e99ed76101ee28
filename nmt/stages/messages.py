"""Holds the stages for a program's messages: their choices in ICU's format, their help columns and access keys."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from rapidfuzz.distance import Levenshtein

from nmt.corpus.plurals import target_branches
from nmt.stages.memory import OUT_OF_CONTEXT
from nmt.stages.protection.statistics import CorpusStatistics
from nmt.stages.stage import Draft, Match, Passage, Segment, answered, changed, joined, through
from nmt.text import icu, layout
from nmt.text.codes import Code, CodedText, Part, from_parts
from nmt.text.messages import label_key, with_access_key

_AMPERSAND = re.compile(r"&+(?!#?\w+;)")  # but not that of an entity


@dataclass(frozen=True)
class Choices:
    """This stage translates each branch of an ICU or Java message, in the plural forms of the target language.

    In the text round it, a choice is a code that stands for a word.
    """

    target_lang: str
    depth: int = 0
    reserved: str = "{}"
    """These signs would be syntax here."""
    apostrophe: str = "'"
    """An apostrophe is written like this here."""

    def __call__(self, segment: Segment) -> Passage | None:
        """Hands on the text round the choices, and then each branch."""
        text = segment.text
        if not (choices := icu.find_choices(text) if "{" in text else []) and not self.depth:
            return None
        if self.depth > icu.DEEPEST:
            return answered(Draft("").holding(segment))
        is_java = any(choice.kind == "choice" for choice in choices)
        apostrophe = "''" if self.apostrophe == "'" and (is_java or "''" in text) else self.apostrophe
        codes = {(each.start, each.end): Code(None, f"{{{each.name}}}") for each in choices}
        branches = [self._branches(segment, choice, apostrophe) for choice in choices]
        outer = _with_codes(segment, codes)
        fields = {field.span(): Code(None, field[0]) for field in icu.fields(outer.text, self.reserved)}
        outer = _with_codes(outer, fields)
        passages = [passage for choice in branches for _, passage in choice]

        def finish(drafts: Sequence[Draft]) -> Draft:
            rest = iter(drafts[1:])
            done = [passage.finish(list(islice(rest, len(passage.parts)))) for passage in passages]
            fillings: dict[Part, list[Part]] = {code: [code.shown] for code in fields.values()}
            translated = iter(done)
            for code, choice, own in zip(codes.values(), choices, branches, strict=True):
                parts = (part for head, _ in own for part in (head, *next(translated).parts(), choice.branch_end))
                fillings[code] = [choice.head, *parts, choice.tail]
            written = icu.escaped(drafts[0].parts(), self.reserved, apostrophe)
            lost = [part for code in fillings if code not in written for part in (" ", code)]
            whole = joined([drafts[0], *done], [""] * (len(done) + 2)).holding(_filled(written + lost, fillings))
            return whole.with_text(whole.text, "repaired") if lost else whole

        outer = replace(outer.with_text(icu.unescaped(outer.text)), matches=())
        return Passage([outer, *(part for passage in passages for part in passage.parts)], finish)

    def _branches(self, segment: Segment, choice: icu.Choice, apostrophe: str) -> list[tuple[str, Passage]]:
        """Returns each branch that the translation is to have, as the syntax before its text and its passage."""
        texts = {branch: segment.within(branch.start, branch.end) for branch in choice.branches}
        branches = []
        for key, branch, category in target_branches(choice, texts, self.target_lang, self.depth):
            signs = self.reserved + icu.RESERVED[choice.kind]
            # Java reads a branch of `choice` a second time if it has an argument.
            quote = 2 * apostrophe if choice.kind == "choice" and "{" in texts[branch].text else apostrophe
            usage = segment.usage if category is None else segment.usage._replace(category=category)
            stage = Choices(self.target_lang, self.depth + 1, signs, quote)
            passage = through([stage], replace(segment.holding(texts[branch]), usage=usage))
            branches.append((branch.head.replace(branch.key, key, 1), passage))
        return branches


def keep_columns(segment: Segment) -> Passage | None:
    """Translates the descriptions in a help text, and keeps its options, its columns and its wrapping."""
    if "  " not in (text := segment.text) or not (rows := layout.find_rows(text)):
        return None
    if not (cells := list(layout.cells(text, rows))):
        return answered(Draft("").holding(segment))
    pieces = segment.split([cell.range for cell in cells])
    parts, names = [], list[dict[tuple[int, int], Code]]()
    for cell, piece in zip(cells, pieces[1::2], strict=True):
        piece = piece.with_text(" ".join(piece.text.split())) if cell.later_column else piece
        names.append({name.span(): Code(None, name[0]) for name in layout.uses_of_arguments(cell.label, piece.text)})
        part = replace(_with_codes(segment.holding(piece), names[-1]), matches=())
        matches = sorted((_description(match, piece.text) for match in segment.matches), key=lambda m: -m.similarity)
        parts.append(near if len(cells) == 1 and (near := replace(part, matches=tuple(matches))).match else part)

    def finish(drafts: Sequence[Draft]) -> Draft:
        gaps, drafts = pieces[::2], list(drafts)
        for index, (cell, draft, codes) in enumerate(zip(cells, drafts, names, strict=True)):
            draft = draft.holding(_filled(draft.parts(), {code: [code.shown] for code in codes.values()}))
            if cell.is_heading:  # the gap takes up the change in length
                size = len(pieces[2 * index + 1].text + gaps[index + 1].text) - len(draft.text)
                gaps[index + 1] = gaps[index + 1].with_text(" " * max(1, size))
            cuts = layout.line_breaks(draft.text, cell.width, cell.column, cell.later_column) if cell.width else ()
            drafts[index] = draft.edited((cut, cut + 1, cell.line_end + " " * cell.later_column) for cut in cuts)
        return joined(drafts, gaps)

    return Passage(parts, finish)


def _description(match: Match, text: str) -> Match:
    """Makes a match for a description out of a match for a whole line of help."""
    source, target = map(layout.without_options, match[:2])
    return match._replace(source=source, target=target, similarity=Levenshtein.normalized_similarity(source, text))


def keep_access_key(statistics: CorpusStatistics, segment: Segment) -> Passage | None:
    """Takes the access key out of a label such as `E_xit`, and gives the translation one.

    Where the key's mark is `&`, a label writes a plain ampersand as `&&`. The network reads and writes a single one.
    """
    if not (key := label_key(segment.text, lambda word: bool(statistics.usual_form(word)))):
        return None
    escapes = [(*each.span(), "&") for each in re.finditer("&&", segment.text)] if key[0] == "&" else []
    typed, keys = re.subn(f"(?<!&){key[0]}(?![& ])", "", segment.prefix.text, count=1)

    def finish(draft: Draft) -> Draft:
        if escapes:
            draft = draft.edited((*each.span(), "&&") for each in _AMPERSAND.finditer(draft.text))
        match = draft.match and min(draft.match, OUT_OF_CONTEXT)  # nobody has approved the key's place
        text, letter = draft.text, key.string[key.end()]
        if not keys:  # else the user has placed the key
            text, start, rest = with_access_key(text, key[0], letter), text[: len(typed)], text[len(typed) :]
            text = text if text.startswith(start) else start + with_access_key(rest, key[0], letter)
        return replace(draft.with_text(text), match=match)

    prefix = segment.prefix._replace(text=typed.replace("&&", "&") if escapes else typed)
    return changed(replace(segment.edited(sorted([(*key.span(), ""), *escapes])), matches=(), prefix=prefix), finish)


def _with_codes(segment: Segment, codes: Mapping[tuple[int, int], Code]) -> Segment:
    """Replaces ranges of a text, together with any codes inside them, by codes that stand for words."""
    edges = [0, *(edge for span in codes for edge in span), len(segment.text)]
    between = [segment.within(start, end).parts() for start, end in zip(edges[::2], edges[1::2], strict=True)]
    ends: list[Part] = [*codes.values(), ""]
    parts = [part for before, code in zip(between, ends, strict=True) for part in [*before, code]]
    return segment.holding(from_parts(parts)) if codes else segment


def _filled(parts: Sequence[Part], fillings: Mapping[Part, Sequence[Part]]) -> CodedText:
    return from_parts([new for part in parts for new in fillings.get(part, [part])])

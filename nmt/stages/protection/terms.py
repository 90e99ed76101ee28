"""Holds the stage that lets the network inflect a glossary's terms, and enforces those that it does not use."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass

from nmt.stages.glossary import Glossary
from nmt.stages.protection.marking import SpanFinder
from nmt.stages.protection.spans import Spans
from nmt.stages.stage import Draft, Passage, Segment


@dataclass(frozen=True)
class Terms:
    """This stage does the work of `Spans`, but gives a term a slot only if it is fixed, or a first try lacked it."""

    span_finder: SpanFinder
    glossary: Glossary

    def __call__(self, segment: Segment, enforced: frozenset[str] = frozenset()) -> Passage:
        """Hands on the segment with slots for its spans, and for the terms that have these translations."""
        span_finder = copy(self.span_finder)
        span_finder.glossary = self.glossary.enforcing(enforced)
        passage = Spans(span_finder)(segment)
        free = self.glossary.translations_for(segment.text) - enforced - self.glossary.fixed

        def finish(drafts: Sequence[Draft]) -> Draft:  # only a runner-up in the search can still lack a term
            draft = passage.finish(drafts)
            return draft.with_text(draft.text, "glossary") if self.glossary.lacking(free, draft.text) else draft

        def revise(drafts: Sequence[Draft]) -> Passage | None:
            lacking = self.glossary.lacking(free, passage.finish(drafts).text)
            return self(segment, enforced | lacking) if lacking else None

        return Passage(passage.parts, finish, revise) if free else passage

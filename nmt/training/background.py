"""Shares the background out among a run's directions, and gives each part the tag that the network sees it with.

The tag starts every source of the background, and none of the user's (Kobus et al. 2017). So the network learns words
and grammar from both, and still knows which wording is the user's: that is the one it writes when there is no tag.
"""

from collections import defaultdict
from collections.abc import Sequence

from nmt.config.schema import Languages
from nmt.corpus.background import BackgroundPair
from nmt.corpus.directions import Directions, reverse
from nmt.corpus.splits import TextPair
from nmt.languages import full_code
from nmt.symbols import background_tag
from nmt.tokenizer import Tokenizers
from nmt.tokenizer.tokenizer import tag_for


def by_direction(pairs: Sequence[BackgroundPair], directions: Directions) -> dict[Languages, list[TextPair]]:
    """Groups the pairs by their languages. A run that learns both ways gets them both ways."""
    groups = defaultdict[Languages, list[TextPair]](list)
    for source, target, languages, _ in pairs:
        groups[languages].append((source, target))
        if languages in directions.offered and reverse(languages) in directions.offered:
            groups[reverse(languages)].append((target, source))
    return dict(groups)


def tag_of(languages: Languages) -> str:
    """Returns the tag of the background in these languages."""
    return background_tag(full_code(languages[1]))


def tagging(tokenizers: Tokenizers, languages: Languages) -> Tokenizers:
    """Returns the tokenizers that encode the background in these languages."""
    return tokenizers._replace(source=tokenizers.source.tagging(tag_of(languages), tag_for(languages[1])))

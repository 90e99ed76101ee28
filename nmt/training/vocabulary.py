"""Gives a run its tokenizers: new ones, another model's as they are, or a parent's with more subwords."""

from collections import Counter
from collections.abc import Mapping, Sequence

from nmt.config.schema import Config, Languages
from nmt.corpus.splits import Corpus, TextPair
from nmt.errors import UserError
from nmt.log import log
from nmt.symbols import MATCH, SLOTS, UNKNOWN, category_tag, context_tag, tag_tokens, tagged_language
from nmt.text.messages import usage_of
from nmt.tokenizer import Tokenizers
from nmt.tokenizer.learning import grow_tokenizers, train_tokenizers, unknown_parts
from nmt.tokenizer.tokenizer import nearest_tag, tag_for
from nmt.training.background import by_direction, tag_of

_MOST_MONOLINGUAL, _MOST_BACKGROUND = 200_000, 60_000
_FEW_LINES = 0.01  # a borrowed tokenizer may fail on this share of the lines without a warning
_FEWEST_TAGGED, _MOST_USAGE_TAGS = 10, 100  # a tag on fewer sources would be learnt by heart, if at all
Samples = Mapping[Languages, Sequence[TextPair]]


def tokenizers_for(corpus: Corpus, samples: Samples, config: Config, old: Tokenizers | None) -> Tokenizers:
    """Adds subwords for the samples to a parent's tokenizers, or trains new ones with the symbols of the stages."""
    background = by_direction(corpus.background, corpus.directions)
    texts, tags = _texts(corpus, samples, background), _tags(corpus, old)
    tags += dict.fromkeys(map(tag_of, background))
    tags += _usage_tags(texts[0])
    if old:
        return grow_tokenizers(old, texts, config.tokenizer, tags)
    if config.text.protect:
        return train_tokenizers(texts, config.tokenizer, SLOTS + MATCH, tags)
    return train_tokenizers(texts, config.tokenizer, MATCH if config.data.memory else "", tags)


def check_borrowed(tokenizers: Tokenizers, corpus: Corpus, samples: Samples) -> None:
    """Checks that the tokenizers of `tokenizer.path` suit the corpus.

    They get no new subwords, so that the two models can form an ensemble.
    """
    background = by_direction(corpus.background, corpus.directions)
    foreign = set(background).difference(corpus.directions.offered)
    if lacking := [
        tag for tag in [*_tags(corpus, None), *sorted(map(tag_of, foreign))] if tokenizers.source.id_of(tag) is None
    ]:
        raise UserError(
            f"the run has several target languages, and the tokenizer in `tokenizer.path` has no tag {lacking[0]}. "
            "Remove the key."
        )
    if None in map(tokenizers.source.id_of, map(tag_of, background)):
        log.warning(
            "the tokenizer in `tokenizer.path` comes from a run without this background, so the model cannot tell the "
            "background's wording from yours. Remove the key, or train this run first and lend its tokenizer."
        )
    sides = _texts(corpus, samples, background)
    for side, tokenizer, texts in zip(("source", "target"), tokenizers, sides, strict=True):
        share = sum(UNKNOWN in ids for ids in tokenizer.encode(texts)) / len(texts)
        if share > _FEW_LINES:
            examples = " ".join(f"{part:.12}" for part in list(dict.fromkeys(unknown_parts(tokenizer, texts)))[:5])
            log.warning(
                f"{share:.0%} of the {side} lines have text that the tokenizer in `tokenizer.path` lacks, such as "
                f"{examples}. The model will not learn to read or write it. Remove the key, to get subwords for it."
            )


def _texts(corpus: Corpus, samples: Samples, background: Samples) -> tuple[list[str], list[str]]:
    """Returns the lines that the network will read, and those that it will write."""
    pairs = [pair for sample in samples.values() for pair in sample]
    # Text in other languages only lends a hand, so it gets no more of the vocabulary than the user's does.
    for languages, others in background.items():
        most = _MOST_BACKGROUND if languages in samples else sum(map(len, samples.values()))
        pairs += others[:: 1 + len(others) // (most + 1)]
    pairs += (pair for each in corpus.newly_distilled.values() for pair in each[:_MOST_MONOLINGUAL])
    monolingual = [line for lines in corpus.monolingual.values() for line in lines[:_MOST_MONOLINGUAL]]
    return [source for source, _ in pairs] + monolingual, [target for _, target in pairs] + monolingual


def _usage_tags(sources: Sequence[str]) -> list[str]:
    """Returns the tags of the plural categories and the contexts that enough different sources have."""
    counts = Counter[str]()
    for _, (context, category) in dict.fromkeys((source, usage_of(source)) for source in sources):
        counts.update(tag(name) for tag, name in ((category_tag, category), (context_tag, context)) if name)
    return [tag for tag, count in counts.most_common(_MOST_USAGE_TAGS) if count >= _FEWEST_TAGGED]


def _tags(corpus: Corpus, old: Tokenizers | None) -> list[str]:
    """Returns the tags of the target languages. A single language needs none, unless the parent had them."""
    tags = list(dict.fromkeys(tag_for(target) for _, target in corpus.directions.trained))
    if not old or not any(map(tagged_language, old.source.pieces)):
        return tags if len(tags) > 1 else []
    return [token for tag in tags for token in tag_tokens(tag, len(nearest_tag(tag, old.source)))]

"""Checks that several models can decode together."""

from collections.abc import Sequence

from nmt.corpus.directions import in_words
from nmt.errors import UserError
from nmt.folder.manifest import Direction
from nmt.folder.model import ModelFolder
from nmt.languages import same_language
from nmt.tokenizer import Tokenizers


def check_ensemble(folders: Sequence[ModelFolder], direction: Direction, tokenizers: Tokenizers) -> None:
    """Refuses a model that lacks the first one's direction, or has other tokenizers than the first one's."""
    for folder in folders[1:]:
        config = folder.config()
        offered = [other.languages for other in folder.directions(config) if other.is_offered]
        if not any(all(map(same_language, languages, direction.languages)) for languages in offered):
            raise UserError(
                f"{folders[0].path} translates {in_words(direction.languages)} and {folder.path} "
                f"{', '.join(map(in_words, offered))}. An ensemble needs one direction."
            )
        if not folder.tokenizers(config).same_vocabularies(tokenizers):
            raise UserError(
                f"{folders[0].path} and {folder.path} have different tokenizers. An ensemble needs models "
                "trained with the same `data`, `text` and `tokenizer` settings, or with `tokenizer.path`."
            )

"""Works out what a new run takes from `training.init_from`, its parent, and from `tokenizer.path`."""

from functools import cached_property
from pathlib import Path

import numpy as np

from nmt.config.continuing import for_fine_tuning, with_network, with_rehearsal, with_tokenizer
from nmt.config.defaults import FEW_CORRECTIONS, TYPICAL, CorpusProfile
from nmt.config.keys import Settings, nest
from nmt.config.public_models import PublicParent, public_model_defaults
from nmt.config.resolving import resolve
from nmt.config.schema import Config, Languages
from nmt.corpus.directions import Directions, in_words
from nmt.errors import UserError
from nmt.folder.manifest import Direction
from nmt.folder.prepared import SAMPLE
from nmt.folder.run import RunFolder
from nmt.languages import fit_of, same_language
from nmt.log import log
from nmt.text.files import user_path
from nmt.tokenizer import Tokenizers
from nmt.tokenizer.tokenizer import hangul_in

_NEW_SCRIPT = 0.25  # a script is new if the parent lacks more than this share of the corpus's commonest letters


class WarmStart:
    """Holds the settings and the tokenizers that a new run takes from other models, if it names any.

    A parent hands on its vocabulary if it knows the run's languages, or if the run goes on with one of its directions.
    Otherwise the run gets a new vocabulary, since subwords of no use cost time in every step.
    """

    def __init__(self, given: Settings) -> None:
        self.parent = self._folder(given, "training.init_from")
        self._settings, self._parent_directions = given, list[Direction]()
        self.tokenizers: Tokenizers | None = None
        self.may_grow = False
        """This says whether subwords may be added to those tokenizers."""
        self.continued: dict[Languages, Direction] = {}
        """These are the parent's directions whose pairs are right for the run's, in script and region too."""
        if tokenizer_folder := self._folder(given, "tokenizer.path"):
            self._take_tokenizers(tokenizer_folder, "tokenizer.path")
        if self.parent:
            self.parent.refuse_onnx()
            self.parent_config = self.parent.config()
            self._parent_directions = self.parent.directions(self.parent_config)
            self._wanted = Directions(Config.model_validate(nest(given)).data)
            trained = self._wanted.trained
            if not tokenizer_folder and (
                all(map(self._has_vocabulary_for, trained)) or any(map(self.parent_direction, trained))
            ):
                self._take_tokenizers(self.parent, "training.init_from")
                self.may_grow = True
            self._settings = with_network(self._settings, self.parent_config, keeps_tokenizer=self.may_grow)
            for languages in self._wanted.offered:
                direction = self.parent_direction(languages)
                if direction and direction.is_offered and all(map(fit_of, direction.languages, languages)):
                    self.continued[languages] = direction
            if any("memory" in each.stages for each in self.continued.values()):
                self._settings = {"data.memory": True} | self._settings
            if given.get("training.rehearsal") and not self._can_rehearse():
                raise UserError(
                    f"`training.rehearsal` needs the parent's training pairs in these languages, and "
                    f"{self.parent.path} has none. Start from a run folder or remove the key."
                )

    def config_for(self, profile: CorpusProfile = TYPICAL) -> Config:
        """Returns the run's config, with the defaults that suit such a corpus and, in fine-tuning, the parent."""
        settings = self._settings
        if self.parent and self.tokenizers and all(map(self.parent_direction, self._wanted.offered)):  # fine-tuning
            settings = {"data.min_pairs_to_split": FEW_CORRECTIONS} | settings
            if all(map(self.parent_direction, self._wanted.trained)) and not _is_new_script(profile, self.tokenizers):
                if self._can_rehearse():
                    settings = with_rehearsal(settings, self.parent_config, profile)
                settings = for_fine_tuning(settings, self.parent_config)
        if public := self._public_parent:
            rehearsal = settings.get("training.rehearsal", 0)
            settings = settings | public_model_defaults(self._settings, public, profile, rehearsal) | self._settings
        return resolve(settings, profile)

    def warn_of_losses(self) -> None:
        """Warns if fine-tuning cannot rehearse the parent's pairs, or drops some of the parent's directions."""
        if self.continued and not self._can_rehearse() and not self._public_parent:
            log.warning(
                "the model in `training.init_from` comes without its training pairs, so they cannot be rehearsed, and "
                "a few new pairs can make it forget. If it was exported from a run folder, start from that."
            )
        kept = list(filter(None, map(self.parent_direction, self._wanted.offered)))
        lost = [in_words(each.languages) for each in self._parent_directions if each.is_offered and each not in kept]
        if kept and lost:
            log.warning(
                f"the model in `training.init_from` also translates {', '.join(lost)}, and the new one will not. "
                "To keep that, add a corpus for it, or `data.directions: both`."
            )

    def parent_direction(self, languages: Languages) -> Direction | None:
        """Returns the parent's direction for these languages. Of two regions, the one that is equal wins."""
        alike = [each for each in self._parent_directions if all(map(same_language, each.languages, languages))]
        return max(alike, key=lambda each: each.languages == languages, default=None)

    @cached_property
    def _public_parent(self) -> PublicParent | None:
        """Measures the parent's network, if it was imported or descends from one that was."""
        if not (self.parent and self.parent.manifest().origin):
            return None
        weights = self.parent.weights()
        matrices = [each for name, each in weights.items() if ".layers." in name and each.ndim == 2]
        if not matrices:
            raise self.parent.misfit()
        sizes = [np.linalg.norm(matrix.astype(np.float32, copy=False)) / matrix.size**0.5 for matrix in matrices]
        return PublicParent(sum(matrix.size for matrix in matrices), float(np.median(sizes)))

    def _can_rehearse(self) -> bool:
        return any(
            "memory" in each.stages or (self.parent and self.parent.prepared.has(SAMPLE, each))
            for each in self.continued.values()
        )

    def _has_vocabulary_for(self, languages: Languages) -> bool:
        """Returns whether the parent's vocabularies were made for these languages."""
        sides = [{each.languages[side] for each in self._parent_directions} for side in (0, 1)]
        if self.parent_config.tokenizer.shared:
            sides = [sides[0] | sides[1]] * 2
        return all(any(same_language(code, each) for each in side) for code, side in zip(languages, sides, strict=True))

    def _take_tokenizers(self, folder: RunFolder, key: str) -> None:
        config = folder.config()
        self._settings, self.tokenizers = with_tokenizer(self._settings, config, key), folder.tokenizers(config)

    @staticmethod
    def _folder(given: Settings, key: str) -> RunFolder | None:
        if key not in given:
            return None
        refuse_own_folder(key, given[key], given["output_dir"])
        return RunFolder(given[key])


def refuse_own_folder(key: str, model: str | Path, output_dir: str | Path) -> None:
    """Refuses a model that the new run would replace. `key` is the config's key that names it."""
    if user_path(model).resolve() == user_path(output_dir).resolve():
        raise UserError(f"`{key}` and `output_dir` are the same folder. Choose another output_dir.")


def _is_new_script(profile: CorpusProfile, tokenizers: Tokenizers) -> bool:
    """Returns whether the tokenizers lack many of the corpus's commonest letters."""
    known = {letter for each in tokenizers for letter in "".join(each.pieces)}
    letters = hangul_in("letters", profile.letters) if tokenizers.source.splits_hangul else profile.letters
    return sum(letter not in known for letter in letters) > _NEW_SCRIPT * len(letters)

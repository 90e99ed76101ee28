"""What a new run takes from other models: all from `training.init_from`, or the pieces from `tokenizer.path`."""

from nmt.config.continuing import for_fine_tuning, with_network, with_pieces, with_rehearsal
from nmt.config.defaults import FEW_CORRECTIONS, TYPICAL, CorpusProfile
from nmt.config.keys import Settings, nest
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

_NEW_SCRIPT = 0.25  # of a corpus's commonest letters


class WarmStart:
    """A parent that knows the run's languages, or goes on with one of its own pairs, hands on its vocabulary.

    For another language that is replaced, since a vocabulary of no use costs time in every step.
    """

    def __init__(self, given: Settings) -> None:
        self.parent = self._folder(given, "training.init_from")
        self._settings, self._parents = given, list[Direction]()
        self.tokenizers: Tokenizers | None = None
        self.may_grow = False
        """Whether pieces may be added to those tokenizers."""
        self.continued: dict[Languages, Direction] = {}
        """These are the parent's directions whose pairs are right for the run's, in script and region too."""
        if lender := self._folder(given, "tokenizer.path"):
            self._take_pieces(lender, "tokenizer.path")
        if self.parent:
            self.parent.refuse_onnx()
            self.parent_config = self.parent.config()
            self._parents = self.parent.directions(self.parent_config)
            self._own = Directions(Config.model_validate(nest(given)).data)
            own = self._own.trained
            if not lender and (all(map(self._knows, own)) or any(map(self.parent_direction, own))):
                self._take_pieces(self.parent, "training.init_from")
                self.may_grow = True
            self._settings = with_network(self._settings, self.parent_config, keeps_pieces=self.may_grow)
            for languages in self._own.offered:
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
        settings = self._settings
        if self.parent and self.tokenizers and all(map(self.parent_direction, self._own.offered)):
            settings = {"data.min_pairs_to_split": FEW_CORRECTIONS} | settings
            if all(map(self.parent_direction, self._own.trained)) and not _is_new_script(profile, self.tokenizers):
                if self._can_rehearse():
                    settings = with_rehearsal(settings, self.parent_config, profile)
                settings = for_fine_tuning(settings, self.parent_config)
        return resolve(settings, profile)

    def warn_of_lost_directions(self) -> None:
        kept = list(filter(None, map(self.parent_direction, self._own.offered)))
        if kept and (
            lost := [in_words(each.languages) for each in self._parents if each.is_offered and each not in kept]
        ):
            log.warning(
                f"the model in `training.init_from` also translates {', '.join(lost)}, and the new one will not. "
                "To keep that, add a corpus for it, or `data.directions: both`."
            )

    def parent_direction(self, languages: Languages) -> Direction | None:
        """The parent's own, if it translates so. Of two that differ in their regions, the equal one."""
        alike = [each for each in self._parents if all(map(same_language, each.languages, languages))]
        return max(alike, key=lambda each: each.languages == languages, default=None)

    def _can_rehearse(self) -> bool:
        return any(
            "memory" in each.stages or (self.parent and self.parent.prepared.has(SAMPLE, each))
            for each in self.continued.values()
        )

    def _knows(self, languages: Languages) -> bool:
        """Whether the parent's vocabularies were made for these."""
        sides = [{each.languages[side] for each in self._parents} for side in (0, 1)]
        sides = [sides[0] | sides[1]] * 2 if self.parent_config.tokenizer.shared else sides
        return all(any(same_language(own, each) for each in side) for own, side in zip(languages, sides, strict=True))

    def _take_pieces(self, folder: RunFolder, key: str) -> None:
        config = folder.config()
        self._settings, self.tokenizers = with_pieces(self._settings, config, key), folder.tokenizers(config)

    @staticmethod
    def _folder(given: Settings, key: str) -> RunFolder | None:
        if key not in given:
            return None
        if user_path(given[key]).resolve() == user_path(given["output_dir"]).resolve():
            raise UserError(f"`{key}` and `output_dir` are the same folder. Choose another output_dir.")
        return RunFolder(given[key])


def _is_new_script(profile: CorpusProfile, tokenizers: Tokenizers) -> bool:
    known = {letter for each in tokenizers for letter in "".join(each.pieces)}
    letters = hangul_in("letters", profile.letters) if tokenizers.source.splits_hangul else profile.letters
    return sum(letter not in known for letter in letters) > _NEW_SCRIPT * len(letters)

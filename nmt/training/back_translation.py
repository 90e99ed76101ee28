"""Makes training pairs of monolingual text, by translating it the other way (Sennrich et al. 2016).

The model that does so is the run's own, which has learnt both ways until then.
"""

from collections.abc import Iterator
from pathlib import Path

from nmt.atomic import explaining_write_errors
from nmt.backends.loading import load_backend
from nmt.config.schema import Config
from nmt.corpus.directions import in_words, reverse
from nmt.errors import UserError
from nmt.folder.encoded import SIDES, EncodedSide, encoded_sides, write_encoded
from nmt.folder.manifest import Direction
from nmt.folder.prepared import MONOLINGUAL
from nmt.folder.run import BACK_TRANSLATED, RunFolder
from nmt.log import log, progress_bar
from nmt.stages.pipeline import Pipeline, network_pair
from nmt.training.pair_log import append_pairs, read_pairs
from nmt.training.signals import StopSignals
from nmt.translator import Translator

_LINES_AT_A_TIME = 2048


class BackTranslation:
    """Translates the monolingual text into `back-translated`, in chunks, so that a stopped run can go on."""

    def __init__(self, folder: RunFolder, config: Config, device: str, stop: StopSignals) -> None:
        self.folder, self.config, self.device, self.stop = folder, config, device, stop
        self.path, self.tokenizers = folder.path / BACK_TRANSLATED, folder.tokenizers(config)
        self.directions = {each.languages: each for each in folder.directions(config)}

    def complete(self, ends_first_phase: bool) -> bool:
        """Translates the lines that are left, and encodes all pairs. Returns False if it was asked to stop.

        `ends_first_phase` says that the model still knows the reverse direction, which the second phase may drop.
        """
        prepared = self.folder.prepared.path
        wanted = [each for each in self.directions.values() if (prepared / each.file_name(MONOLINGUAL)).exists()]
        with explaining_write_errors(self.path):
            self.path.mkdir(exist_ok=True)
            if not all(self._translate(direction, ends_first_phase) for direction in wanted):
                return False
            for name in (f"{side}.{kind}" for side in SIDES for kind in ("ids", "lengths")):
                (self.path / name).unlink(missing_ok=True)
            for direction in wanted:
                pairs = list(self._network_pairs(direction))
                write_encoded(pairs, len(pairs), self.tokenizers.into(direction.target_lang), self.path)
        return True

    def sides(self) -> tuple[EncodedSide, EncodedSide]:
        """Opens the token ids of the back-translated pairs."""
        return encoded_sides(self.path, self.tokenizers)

    def _translate(self, direction: Direction, ends_first_phase: bool) -> bool:
        """Appends the missing lines to a direction's file of pairs. Returns False if it was asked to stop."""
        lines = self.folder.prepared.lines(direction.file_name(MONOLINGUAL))
        backward = self.directions[reverse(direction.languages)]
        file = self._file(direction)
        if (done := len(read_pairs(file))) >= len(lines):
            return True
        if not ends_first_phase and not backward.is_offered:
            raise UserError(
                f"{file} is missing or cut off, and the model has since forgotten how to make it. Restore it "
                "from a copy, start a new run from this one with training.init_from, or use --restart."
            )
        log.info(f"Back-translating {len(lines) - done:,} lines from {in_words(backward.languages)}, into {file}")
        backend = load_backend([self.folder], self.device, "auto")
        translator = Translator(backend, self.tokenizers, self.config, self._pipeline(backward))
        with progress_bar("Back-translating", total=len(lines), initial=done, unit=" lines") as bar:
            for start in range(done, len(lines), _LINES_AT_A_TIME):
                if self.stop.is_requested():
                    return False
                targets = lines[start : start + _LINES_AT_A_TIME]
                append_pairs(file, zip(translator.translate(targets, beam_size=1), targets, strict=True))
                bar.update(len(targets))
        return True

    def _network_pairs(self, direction: Direction) -> Iterator[tuple[str, str]]:
        """Yields the back-translated pairs as the network reads them, with slots for their protected spans."""
        span_finder = self._pipeline(direction).span_finder
        for pair in read_pairs(self._file(direction)):
            segment, target = network_pair(span_finder, *pair, None)
            yield segment.network_text, target

    def _pipeline(self, direction: Direction) -> Pipeline:
        return Pipeline(self.folder, self.config, direction, self.tokenizers)

    def _file(self, direction: Direction) -> Path:
        return self.path / direction.file_name("pairs.tsv")

"""Makes training pairs of a teacher's translations, which is sequence-level distillation (Kim and Rush 2016)."""

import hashlib
from itertools import islice, product
from pathlib import Path

from sacrebleu.metrics import CHRF

from nmt.atomic import explaining_write_errors
from nmt.config.schema import DataConfig, Languages
from nmt.corpus.cleaning import Cleaner, is_copy
from nmt.corpus.directions import Directions, in_words
from nmt.corpus.pairs import Pair
from nmt.corpus.splits import MOST_MONOLINGUAL, Corpus, TextPair
from nmt.errors import UserError
from nmt.folder.manifest import pick
from nmt.folder.model import CONFIG, MANIFEST, WEIGHTS, ModelFolder
from nmt.folder.run import DISTILLED, RunFolder
from nmt.languages import same_language
from nmt.log import log, progress_bar
from nmt.text.messages import usage_of
from nmt.training.pair_log import append_pairs, read_pairs
from nmt.training.terms import LearnTerms
from nmt.translator import Translator

_LINES_AT_A_TIME = 512
_LEAST_CHRF = 50  # against the user's own translation. Below that, the teacher's may well be wrong
_TERM_SAMPLE = 50_000


def teacher_fingerprint(data: DataConfig) -> str:
    """Returns a hash that changes with the teacher, and refuses one that does not translate the run's languages."""
    folders = [ModelFolder(path) for path in data.teacher or ()]
    try:
        for folder, (source, target) in product(folders, Directions(data).taught):
            pick(folder.directions(folder.config()), source, target, folder.path)
    except UserError as error:
        raise UserError(f"`data.teacher`: {error}") from None
    digests = (folder.digest(name) for folder in folders for name in (MANIFEST, CONFIG, WEIGHTS))
    return hashlib.sha256(" ".join(digests).encode()).hexdigest()


class Teacher:
    """Has `data.teacher` translate into the run's folder, where its translations outlast a stop or a restart."""

    def __init__(self, folder: RunFolder, fingerprint: str, may_have_changed: bool) -> None:
        """Takes the `fingerprint` from the run's start. It is checked before translating if it `may_have_changed`."""
        self.path, self.fingerprint, self._may_have_changed = folder.path / DISTILLED, fingerprint, may_have_changed

    def pairs(self, corpus: Corpus, device: str, learn_terms: LearnTerms) -> dict[Languages, list[TextPair]]:
        """Returns for each direction those of the teacher's translations that are worth training on."""
        pairs = {}
        for languages in corpus.directions.taught:
            file, lines = self._file(languages), _lines(corpus, languages)
            done = dict(read_pairs(file))
            if missing := [line for line in lines if line not in done]:
                self._translate(missing, corpus.data, languages, device)
                done = dict(read_pairs(file))
            pairs[languages] = _useful([(line, done[line]) for line in lines], corpus, languages, learn_terms)
        return pairs

    def _translate(self, lines: list[str], data: DataConfig, languages: Languages, device: str) -> None:
        file = self._file(languages)
        if self._may_have_changed and teacher_fingerprint(data) != self.fingerprint:
            raise UserError(
                f"{file} is missing or cut off, and `data.teacher` has changed since it wrote that. Put one of them "
                "back to resume, or discard the run with --restart."
            )
        log.info(f"The teacher translates {len(lines):,} lines from {in_words(languages)}, into {file}")
        teacher = Translator.load(data.teacher or (), device, source_lang=languages[0], target_lang=languages[1])
        with explaining_write_errors(file), progress_bar("Translating", total=len(lines), unit=" lines") as bar:
            self.path.mkdir(exist_ok=True)
            for start in range(0, len(lines), _LINES_AT_A_TIME):
                sources = lines[start : start + _LINES_AT_A_TIME]
                append_pairs(file, zip(sources, teacher.translate(sources), strict=True))
                bar.update(len(sources))

    def _file(self, languages: Languages) -> Path:
        return self.path / f"{'-'.join(languages)}.{self.fingerprint[:12]}.tsv"


def _lines(corpus: Corpus, languages: Languages) -> list[str]:
    own = (source for source, _ in islice(corpus.training_pairs(languages), MOST_MONOLINGUAL))
    own = (source for source in own if not usage_of(source).category)  # the teacher may not know the plural forms
    return list(dict.fromkeys([*corpus.untranslated.get(languages, ()), *own]))


def _useful(offered: list[TextPair], corpus: Corpus, languages: Languages, learn_terms: LearnTerms) -> list[TextPair]:
    """Picks the translations that keep the user's terms.

    A second translation of a training source helps if it is near the first and not the same (Nguyen et al. 2020).
    """
    own = tuple(islice(corpus.training_pairs(languages), MOST_MONOLINGUAL))
    references, terms = dict(own), learn_terms(own[:: 1 + len(own) // _TERM_SAMPLE])
    cleaner, chrf = Cleaner(corpus.data, [], has_directions=False), CHRF()

    def is_useful(source: str, target: str) -> bool:
        if cleaner.drop_reason(Pair(source, target, line=0)):
            return False
        if is_copy(source, target) and not same_language(*languages):  # a public model leaves some lines as they are
            return False
        reference = references.get(source)
        return not reference or (reference != target and chrf.sentence_score(target, [reference]).score >= _LEAST_CHRF)

    pairs = [pair for pair in terms.without_rivals(offered) if is_useful(*pair)]
    second = sum(source in references for source, _ in pairs)
    log.info(
        f"Of the teacher's {len(offered):,} translations from {in_words(languages)}, training uses "
        f"{len(pairs) - second:,} of monolingual text and {second:,} of training sources."
    )
    if not pairs:
        log.warning(
            f"`data.teacher` adds nothing. Check the model, or give it more {languages[0]} in `data.monolingual`."
        )
    return pairs

"""Says which pairs a run trains on, and when.

A run with monolingual text has two phases. It first learns both directions from the real pairs. It then back-translates
the text, and goes on with the resulting pairs too.
"""

from collections.abc import Sequence

from nmt.config.schema import Config
from nmt.corpus.directions import Directions
from nmt.errors import Interrupted
from nmt.folder.encoded import EncodedSide, encoded_sides
from nmt.folder.prepared import BACKGROUND, OTHER_LANGUAGES, Prepared
from nmt.log import log
from nmt.tokenizer import Tokenizers
from nmt.training.back_translation import BackTranslation
from nmt.training.batches import TrainingSet
from nmt.training.loop import Loop
from nmt.training.subword_dropout import SubwordDropout

_WITH_OTHER_LANGUAGES = 0.5  # of the schedule


def run_phases(loop: Loop, tokenizers: Tokenizers) -> None:
    """Trains through the run's phases, beginning with the one that it has reached."""
    config, folder, progress = loop.config, loop.folder, loop.progress

    # The first phase trains on the real pairs. For most runs it is the only one.
    has_second_phase = bool(Directions(config.data).back_translated)
    resumes_second_phase = has_second_phase and not progress.awaits_back_translation and not loop.is_finished()
    if not resumes_second_phase:
        data = training_set(config, folder.prepared, tokenizers)
        if any(block.direction == OTHER_LANGUAGES for block in data.blocks):
            _learn_from_other_languages(loop, data)
        loop.run(data)
        if not progress.awaits_back_translation:
            return
        if progress.fraction_done() >= 1:
            log.warning("the limit was reached before `data.monolingual` was back-translated. Raise it to train on.")
            return

    back_translation = BackTranslation(folder, config, str(loop.updater.runtime.device), loop.stop)
    if not loop.process_group.on_main(back_translation.complete, progress.awaits_back_translation):
        raise Interrupted("Stopped while back-translating. Run the same command, without --restart, to resume.")
    if progress.awaits_back_translation:
        _start_second_phase(loop)

    # The second phase adds the back-translated pairs, and drops the directions that only served to make them.
    data = training_set(config, folder.prepared, tokenizers, back_translation.sides())
    kept = {BACKGROUND, *(direction.number for direction in folder.directions(config) if direction.is_offered)}
    data.leave_out({block.direction for block in data.blocks} - kept)
    loop.run(data)


def _learn_from_other_languages(loop: Loop, data: TrainingSet) -> None:
    """Trains with the background in other languages for the first part of the schedule, and then drops it.

    A model that ends on such a mix writes the other language when a source is like the background, whatever its tag.
    So nothing is validated in this part, and its weights are never kept as the best.
    """
    if loop.progress.schedule_done() < _WITH_OTHER_LANGUAGES:
        log.info("The first half of the run has the pairs in other languages too. Validation starts after it.")
    for _ in loop.steps(data, until=_WITH_OTHER_LANGUAGES):
        pass
    data.leave_out({OTHER_LANGUAGES})


def _start_second_phase(loop: Loop) -> None:
    """Starts a new learning rate schedule for what is left of the run, and saves that the first phase is over."""
    loop.agree_on_time_and_stopping(stop_requested=False)
    loop.progress.awaits_back_translation = False
    loop.progress.start_schedule()
    loop.save()
    if loop.is_finished():
        log.warning("back-translating has used up `training.max_minutes`. Raise it to train on the new pairs.")
    else:
        log.info("Training goes on with the back-translated pairs, and the learning rate warms up again.")


def training_set(
    config: Config, prepared: Prepared, tokenizers: Tokenizers, synthetic: Sequence[EncodedSide] = ()
) -> TrainingSet:
    """Opens the prepared pairs for training. `synthetic` holds the back-translated ones, if there are any."""
    rate, sides = config.training.subword_dropout, encoded_sides(prepared.path, tokenizers)
    dropouts = [SubwordDropout(tokenizer.pieces, rate) for tokenizer in tokenizers] if rate else []
    return TrainingSet(sides, prepared.blocks(), prepared.variant_rows(), dropouts, config.seed, synthetic)

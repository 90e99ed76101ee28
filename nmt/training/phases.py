"""Which pairs a run trains on, and when.

Monolingual text gives it two parts: both ways on the real pairs, and then on with the back-translated ones too.
"""

from collections.abc import Callable, Sequence

from nmt.backends.pytorch.runtime import Runtime
from nmt.config.schema import Config
from nmt.errors import Interrupted
from nmt.folder.encoded import EncodedSide
from nmt.folder.prepared import Prepared
from nmt.log import log
from nmt.tokenizer import Tokenizers
from nmt.training.back_translation import BackTranslation
from nmt.training.batches import TrainingSet
from nmt.training.feed import batch_stream
from nmt.training.loop import Loop
from nmt.training.subword_dropout import SubwordDropout


def train_to_the_limit(
    loop: Loop, runtime: Runtime, tokenizers: Tokenizers, stop_requested: Callable[[], bool]
) -> None:
    config, folder, progress, process_group = loop.config, loop.folder, loop.progress, loop.process_group

    def train_on(data: TrainingSet) -> None:
        fraction = progress.batch / progress.epoch_batches
        loop.run(
            batch_stream(data, config.training, process_group, runtime.device, progress.epoch, fraction), stop_requested
        )

    if progress.awaits_back_translation or not config.data.monolingual or loop.is_finished():
        train_on(training_set(config, folder.prepared, tokenizers))
        if not progress.awaits_back_translation:
            return
        if progress.fraction_done() >= 1:
            log.warning("the limit was reached before `data.monolingual` was back-translated. Raise it to train on.")
            return

    made = BackTranslation(folder, config, str(runtime.device))
    if not process_group.on_main(lambda: made.complete(progress.awaits_back_translation, stop_requested)):
        raise Interrupted("Stopped while back-translating. Run the same command, without --restart, to resume.")
    if progress.awaits_back_translation:
        loop.start_second_part()
    data = training_set(config, folder.prepared, tokenizers, made.sides())
    offered = {each.number for each in folder.directions(config) if each.is_offered}
    data.blocks = [each if each.direction in offered else each._replace(weight=0) for each in data.blocks]
    train_on(data)


def training_set(
    config: Config, prepared: Prepared, tokenizers: Tokenizers, synthetic: Sequence[EncodedSide] = ()
) -> TrainingSet:
    rate, sides = config.training.subword_dropout, prepared.training_sides(tokenizers)
    dropouts = [SubwordDropout(tokenizer.pieces, rate) for tokenizer in tokenizers] if rate else []
    return TrainingSet(sides, prepared.blocks(), prepared.variant_rows(), dropouts, config.seed, synthetic)

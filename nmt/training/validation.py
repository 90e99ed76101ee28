"""Scores the model in training on the validation sets, which the processes divide among them."""

from statistics import mean
from typing import NamedTuple

from nmt.backends.pytorch.backend import TorchBackend
from nmt.backends.pytorch.runtime import Runtime
from nmt.config.schema import Config
from nmt.folder.manifest import Direction
from nmt.folder.run import RunFolder
from nmt.model.seq2seq import Seq2Seq
from nmt.stages.pipeline import Pipeline
from nmt.tokenizer import Tokenizers
from nmt.training.distributed import ProcessGroup
from nmt.translator import Translator
from nmt.translator.decoding import force_all
from nmt.translator.evaluation import HeldOutSet
from nmt.translator.forcing import MAX_SCORED_SUBWORDS


class Validation(NamedTuple):
    """Holds the result of one validation."""

    loss: float
    """This is the cross-entropy per target token, without label smoothing."""
    scores: dict[str, float]
    """These are the scores of greedy decoding, by metric. With several directions, they are the means."""
    corpora: dict[str, dict[str, float]]
    """These are the scores of each direction and each corpus, where there are several."""
    translations: list[tuple[HeldOutSet, list[str]]]

    def score(self, metric: str) -> float:
        """Returns the score by a metric, such that more is better: a loss is negated."""
        return -self.loss if metric == "loss" else self.scores[metric]


class Validator:
    """Validates the model each time that it is called, in fp32 and through the same stages as a translation."""

    def __init__(
        self,
        model: Seq2Seq,
        tokenizers: Tokenizers,
        config: Config,
        folder: RunFolder,
        runtime: Runtime,
        process_group: ProcessGroup,
    ) -> None:
        self.model, self.tokenizers, self.config, self.process_group = model, tokenizers, config, process_group
        self.runtime = Runtime(runtime.device, "fp32")
        self.rows = slice(process_group.rank, None, process_group.size)
        """This process scores these rows of each set."""
        self.sets: list[tuple[HeldOutSet, Pipeline]] = []
        self.encoded: list[list[list[int]]] = [[], []]
        """These are the token ids of the sources and of the references, for the loss."""
        for direction in folder.directions(config):
            if direction.is_offered:
                self._add(folder, direction)

    def _add(self, folder: RunFolder, direction: Direction) -> None:
        valid = HeldOutSet(folder, "valid", direction, self.config.training.further_metrics)
        pipeline = Pipeline(folder, self.config, direction, self.tokenizers).without_held_out()
        self.sets.append((valid, pipeline))
        marked = map(pipeline.pair, valid.sources[self.rows], valid.references[self.rows])
        pairs = [(segment.network_text, target) for segment, target in marked]
        for side, tokenizer in enumerate(self.tokenizers.into(direction.target_lang)):
            # The rare line that is too long to score whole still counts in the other metrics.
            self.encoded[side] += tokenizer.encode([pair[side][: MAX_SCORED_SUBWORDS - 3] for pair in pairs])

    def __call__(self) -> Validation:
        """Computes the loss by teacher forcing, and the other scores from a greedy search."""
        backend = TorchBackend([self.model.eval()], self.runtime)
        log_prob = sum(float(each.sum()) for each in force_all(backend, backend.log_probs, *self.encoded))
        log_prob, tokens = self.process_group.sum([log_prob, sum(map(len, self.encoded[1]))])
        corpora: dict[str, dict[str, float]] = {}
        translations = []
        for valid, pipeline in self.sets:
            translator = Translator(backend, self.tokenizers, self.config, pipeline)
            hypotheses = [""] * len(valid.sources)
            translated_here = translator.translate(valid.sources[self.rows], beam_size=1)
            for rank, lines in enumerate(self.process_group.gather(translated_here)):
                hypotheses[rank :: self.process_group.size] = lines
            translations.append((valid, hypotheses))
            corpora |= {title: scores.by_metric for title, scores in valid.scores(hypotheses).items()}
        self.model.train()
        by_direction = [corpora[valid.title] for valid, _ in self.sets]
        scores = {metric: mean(each[metric] for each in by_direction) for metric in by_direction[0]}
        return Validation(-log_prob / tokens, scores, corpora if len(corpora) > 1 else {}, translations)

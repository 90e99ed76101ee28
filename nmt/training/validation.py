"""Scores the model in training on the validation sets, shared out over the processes."""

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
from nmt.translator.forcing import MAX_SCORED_PIECES


class Validation(NamedTuple):
    loss: float
    """The cross-entropy per target piece, without label smoothing."""
    scores: dict[str, float]
    """Of greedy decoding, by metric. With several directions, their mean."""
    corpora: dict[str, dict[str, float]]
    """Each direction's and each corpus's own, where there are several."""
    translations: list[tuple[HeldOutSet, list[str]]]

    def merit(self, metric: str) -> float:
        """The more the better."""
        return -self.loss if metric == "loss" else self.scores[metric]


class Validator:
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
        self.runtime, self.own_rows = (
            Runtime(runtime.device, "fp32"),
            slice(process_group.rank, None, process_group.size),
        )
        self.sets: list[tuple[HeldOutSet, Pipeline]] = []
        self.scored: list[list[list[int]]] = [[], []]
        for direction in folder.directions(config):
            if direction.is_offered:
                self._add(folder, direction)

    def _add(self, folder: RunFolder, direction: Direction) -> None:
        valid = HeldOutSet(folder, "valid", direction, self.config.training.further_metrics)
        pipeline = Pipeline(folder, self.config, direction, self.tokenizers.source).without_held_out()
        self.sets.append((valid, pipeline))
        taught = map(pipeline.pair, valid.sources[self.own_rows], valid.references[self.own_rows])
        pairs = [(segment.network_text, target) for segment, target in taught]
        for side, tokenizer in enumerate(self.tokenizers.into(direction.target_lang)):
            # The rare line that is too long to score whole still counts in the other metrics.
            self.scored[side] += tokenizer.encode([pair[side][: MAX_SCORED_PIECES - 3] for pair in pairs])

    def __call__(self) -> Validation:
        backend = TorchBackend([self.model.eval()], self.runtime)
        log_prob = sum(float(each.sum()) for each in force_all(backend, backend.log_probs, *self.scored))
        log_prob, tokens = self.process_group.sum([log_prob, sum(map(len, self.scored[1]))])
        corpora: dict[str, dict[str, float]] = {}
        translations = []
        for valid, pipeline in self.sets:
            translator = Translator(backend, self.tokenizers, self.config, pipeline)
            hypotheses = [""] * len(valid.sources)
            for rank, share in enumerate(
                self.process_group.gather(translator.translate(valid.sources[self.own_rows], beam_size=1))
            ):
                hypotheses[rank :: self.process_group.size] = share
            translations.append((valid, hypotheses))
            corpora |= {title: scores.by_metric for title, scores in valid.scores(hypotheses).items()}
        self.model.train()
        whole = [corpora[valid.title] for valid, _ in self.sets]
        scores = {metric: mean(each[metric] for each in whole) for metric in whole[0]}
        return Validation(-log_prob / tokens, scores, corpora if len(corpora) > 1 else {}, translations)

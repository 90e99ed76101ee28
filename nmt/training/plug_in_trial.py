"""Tries a plug-in's score on a small random model. A wrong one would train without an error, and translate badly."""

import inspect
import traceback
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from nmt.config.schema import ModelConfig
from nmt.errors import UserError
from nmt.log import log
from nmt.model.attention import Attention
from nmt.model.registry import find_score, is_plug_in
from nmt.model.scores import Score
from nmt.model.seq2seq import Seq2Seq
from nmt.model.state import pick_beams
from nmt.model.stateful_scores import StatefulScore
from nmt.symbols import END, PAD

_VOCABULARY, _LENGTHS, _BEAMS, _STEPS = 32, (7, 4, 6), 2, 5
_REMEDY = "A score that needs the past must subclass nmt.attention.StatefulScore, and keep all of it in its state."


class _Fault(Exception):
    """Says what is wrong with the score, as the end of a sentence."""


def try_score(config: ModelConfig) -> None:
    """Refuses a plug-in score that fails, or gives other results in translating than in training."""
    name = config.attention.score
    if not is_plug_in(name):
        return
    if config.attention.coverage:
        raise UserError(f"`model.attention.coverage: true` needs a built-in score. Write it into `{name}` itself.")
    kind = find_score(name)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            _Trial(config).run()
    except _Fault as fault:
        raise UserError(f"the score `{name}` is refused: {fault}") from None
    except Exception as error:  # it is the user's code, so whatever it raises is theirs to mend
        raise UserError(f"the score `{name}` failed in a trial{_explained(error, kind)}") from error
    if issubclass(kind, StatefulScore):
        if kind.advance is StatefulScore.advance:
            log.info(f"The score `{name}` has no `advance`, so its state is the last step's weights.")
    elif unused := [each for each in ("advance", "loss") if hasattr(kind, each)]:
        log.warning(f"nmt does not call `{unused[0]}` of the score `{name}`, which is not a StatefulScore.")


class _Trial:
    """Runs the checks on a model of one layer a side, with random weights and sentences."""

    def __init__(self, config: ModelConfig) -> None:
        # Neither a window nor a hard choice may hide a difference in the scores.
        attention = config.attention.model_copy(update={"window": "global", "selection": "soft"})
        shallow = config.model_copy(update={"encoder_layers": 1, "decoder_layers": 1, "attention": attention})
        self.model = Seq2Seq(shallow, _VOCABULARY, _VOCABULARY).eval()
        self.attention = next(each for each in self.model.modules() if isinstance(each, Attention))
        for parameter in self.attention.score.parameters():
            if parameter.is_floating_point() and not parameter.any():  # it would hide what it multiplies
                nn.init.normal_(parameter, std=0.5)
        is_real = torch.arange(max(_LENGTHS)) < torch.tensor(_LENGTHS)[:, None]
        self.source = torch.randint(END + 1, _VOCABULARY, is_real.shape).where(is_real, PAD)
        self.targets = torch.randint(END + 1, _VOCABULARY, (len(_LENGTHS), _BEAMS, _STEPS))
        self.attributes = _attribute_snapshot(self.attention.score)

    def run(self) -> None:
        if isinstance(self.attention.score, StatefulScore):
            self.check_shapes(self.attention.score)
        for _ in range(2):  # what is left over from one batch shows in the next
            self.check_gradient()
        with torch.no_grad():
            forced = self.forced(self.source, self.targets[:, 0])
            if not _same(forced, self.forced(self.source, self.targets[:, 0])):
                raise self.differs("it gives two results for the same input, even outside training")
            self.check_stepping(forced)
            self.check_search()
            self.check_padding()
            self.check_training()

    def check_shapes(self, score: StatefulScore) -> None:
        """Checks the shape of what each method of a stateful score returns."""
        states, mask, _ = self.model.encode(self.source)
        memory = self.attention.prepare(states, mask)
        keys, rows, state = memory.keys, len(memory.keys), self.attention.start(memory)
        _expect("`start` returns a state", state, (rows, 1), "[B, 1, ...]")
        state = tree_map_only(Tensor, lambda each: each.repeat_interleave(_BEAMS, dim=1), state)
        query = torch.randn(rows, _BEAMS, score.query_size)
        scores = score(query, keys, state)
        _expect("`forward` returns scores", scores, (rows, _BEAMS, keys.size(1)), "[B, K, S]")
        _expect("`loss` returns a term", score.loss(state, scores.softmax(-1)), (rows, _BEAMS), "[B, K]")
        state = score.advance(state, scores.softmax(-1), query, keys)
        _expect("`advance` returns a state", state, (rows, _BEAMS), "[B, K, ...]")

    def check_gradient(self) -> None:
        """Checks that the result and the gradient are finite in a batch with padding."""
        decoded = self.model(self.source, self.targets[:, 0])
        total = decoded.features.square().sum() + (0 if decoded.loss is None else decoded.loss.sum())
        total.backward()
        gradients = [each.grad for each in self.model.parameters() if each.grad is not None]
        if not all(each.isfinite().all() for each in (total, *gradients)):
            raise _Fault(
                "its result, loss or gradient is not finite. Does it take the logarithm or the root of a weight, or "
                "divide by one? Padding has a weight of zero."
            )

    def check_padding(self) -> None:
        """Warns if a sentence gives another result alone than in a batch."""
        padded = self.model(self.source, self.targets[:, 0])
        alone = self.model(self.source[1:2, : _LENGTHS[1]], self.targets[1:2, 0])
        if not _same(padded.features[1:2], alone.features):
            log.warning("this score depends on the padding or on other sentences, so a line's translation will too.")
        elif alone.loss is not None and not _same(padded.loss[1:2], alone.loss):
            log.warning("this score's loss counts the padding. Keep the mask from `start` in the state, and apply it.")

    def check_training(self) -> None:
        """Checks that, with the same dropout, another last token leaves the earlier positions as they were."""
        self.model.train()
        results = []
        for last in (END + 1, END + 2):
            torch.default_generator.manual_seed(0)
            target = self.targets[:, 0].index_fill(1, torch.tensor(_STEPS - 1), last)
            results.append(self.forced(self.source, target)[:, :-1])
        if not _same(*results):
            raise _Fault(
                "in training it sees later target positions, which translating cannot. A batch norm does that."
            )

    def check_stepping(self, forced: Tensor) -> None:
        """Checks that decoding step by step equals teacher forcing."""
        state, steps = self.model.start(self.source), []
        for token in self.targets[:, 0].split(1, dim=1):
            features, state = self.model.step(token, state)
            steps.append(features)
        if not _same(forced, torch.cat(steps, dim=1)):
            raise self.differs("step by step, as in translating, it gives another result than in teacher forcing")

    def check_search(self) -> None:
        """Checks a search beside a second one, in which hypotheses branch and change places, and a sentence ends."""
        reason = "in a search, where hypotheses change places and sentences end, it"
        source, targets = self.source, self.targets
        expected = torch.stack([self.forced(source, each) for each in targets.unbind(1)], dim=1)
        try:
            state, parents = self.model.start(source), torch.zeros(targets.shape[:2], dtype=torch.long)
            self.model.start(source.flip(0))
            for step in range(_STEPS):
                features, state = self.model.step(targets[:, :, step], state.reorder(parents))
                if not _same(features, expected[:, :, step]):
                    raise self.differs(f"{reason} gives another result than in teacher forcing")
                if step == 2:
                    state, targets, expected = state.keep(torch.arange(1, len(source))), targets[1:], expected[1:]
                parents = torch.arange(_BEAMS).flip(0).expand(len(targets), -1)
                targets, expected = pick_beams(targets, parents), pick_beams(expected, parents)
        except (RuntimeError, IndexError) as error:
            raise self.differs(f"{reason} fails ({_first_line(error)})") from error

    def forced(self, source: Tensor, target: Tensor) -> Tensor:
        return self.model(source, target).features

    def differs(self, how: str) -> _Fault:
        """Returns the fault for two results that differ, and names an attribute that the score has changed."""
        now = _attribute_snapshot(self.attention.score)
        changed = [name for name, value in now.items() if self.attributes.get(name) != value]
        cause = f" It changes `self.{changed[0]}` as it runs." if changed else ""
        remedy = "Keep all of its past in its state." if isinstance(self.attention.score, StatefulScore) else _REMEDY
        return _Fault(f"{how}.{cause} {remedy} One query's scores must not depend on the other queries.")


def _attribute_snapshot(score: nn.Module) -> dict[str, str]:
    """Returns the text of each attribute's value, by which a change shows."""
    attributes = {name: value for name, value in vars(score).items() if name not in vars(nn.Module())}
    return {name: repr(value) for name, value in (attributes | dict(score.named_buffers())).items()}


def _same(first: Tensor, second: Tensor) -> bool:
    return first.shape == second.shape and torch.allclose(first, second, rtol=0, atol=2e-4)


def _expect(what: str, given: Any, shape: tuple[int, ...], wanted: str) -> None:
    for each in tree_leaves(given):
        if isinstance(each, Tensor) and (each.shape[: len(shape)] if "..." in wanted else each.shape) != shape:
            raise _Fault(
                f"{what} of the shape {list(each.shape)}, where {wanted} with B = {shape[0]} and K = {shape[1]} is due."
            )
        if not isinstance(each, Tensor | int | None):
            raise _Fault(f"{what} that holds a {type(each).__name__}. Use tensors, or a tuple, list or dict of them.")


def _explained(error: Exception, kind: type[Score]) -> str:
    """Describes an error, with the line of the plug-in that it came from."""
    files = {inspect.getfile(each) for each in vars(kind).values() if inspect.isfunction(each)}
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in files]
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    may_need_state = not issubclass(kind, StatefulScore) and isinstance(error, TypeError | RuntimeError)
    explanation = f"{place}: {_first_line(error)}."
    return f"{explanation} {_REMEDY}" if may_need_state else explanation


def _first_line(error: Exception) -> str:
    return f"{type(error).__name__}: " + str(error).partition("\n")[0].rstrip(".")

"""Chooses the fast paths. Nothing else in this package asks which device, precision or kernels it runs on.

`make_plan` makes the choices, and `accelerate` builds a copy of the model that follows them. The copy shares the
model's weights, so one model can have two at once: training's in bf16, say, and validation's in fp32.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from nmt.fast import modules, scan
from nmt.fast.autograd import Operation
from nmt.fast.best_tokens import best_tokens
from nmt.fast.cpu import matmul as cpu_matmul
from nmt.fast.cpu import search
from nmt.fast.cpu.compiling import can_compile
from nmt.fast.cpu.engine import Engine
from nmt.fast.cpu.loss import KernelLoss, SampledLoss
from nmt.fast.cpu.modules import KernelAdditive, KernelDropout
from nmt.fast.cpu.ragged import PackingLinear, RaggedTransformer
from nmt.fast.cpu.stepper import QueuedStepper
from nmt.fast.cpu.transformer import IndexedMultiHead, IndexedTransformerDecoder
from nmt.fast.cuda.gates import fused_gates
from nmt.fast.cuda.transformer import FusedMultiHead
from nmt.fast.loss import FusedLoss
from nmt.fast.matmul import Matmul
from nmt.fast.stepper import EagerStepper
from nmt.fast.tape import Stepper
from nmt.kernels import binding, layers, matrices
from nmt.model.decoder import BahdanauDecoder, LuongDecoder
from nmt.model.recurrence import Recurrence
from nmt.model.registry import BUILT_IN_SCORES
from nmt.model.scores import Additive, Score
from nmt.model.seq2seq import Seq2Seq
from nmt.model.stateful_scores import Coverage
from nmt.model.transformer import MultiHead, TransformerDecoder

HALF_TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}
# The output layer makes this many logits at a time. On a CPU they fit the cache, and in int8 a smaller one.
_INT8_LOGITS, _CPU_LOGITS, _GPU_LOGITS = 1 << 20, 1 << 22, 1 << 26
_FEWEST_SAMPLED_ROWS = 192  # With fewer, reading a large vocabulary's matrix takes longer than the sums.
_SMALLEST_SAMPLED_VOCABULARY = 1500  # With fewer tokens, the exact gradient is about as fast.


@dataclass
class Plan:
    """Holds the fast paths of one model for one task, training or decoding. The defaults work on any device."""

    dtype: torch.dtype
    """The type of the activations. With int8 and int16 it is fp32, since only the matmuls are rounded."""
    sequence_dtype: torch.dtype
    """The type in which PyTorch's own GRU or LSTM is handed a whole sequence."""
    matmul: Matmul
    logit_rows: int
    """How many rows the output layer takes at a time."""
    subclasses: dict[type[nn.Module], type[nn.Module]] = field(default_factory=modules.SUBCLASSES.copy)
    descriptions: list[str] = field(default_factory=list)
    gates: Operation | None = None
    stepper: Callable[["Plan", int, int], Stepper] = EagerStepper
    """What computes the steps of the subclasses in `scan.py`."""
    softmax_dtype: torch.dtype | None = None
    # Only training uses these:
    loss: FusedLoss | None = None
    defers_all_gradients: bool = False
    """If true, every layer, and not only those of a step loop, leaves its weight gradient to `matmul.py`."""
    has_sparse_lookups: bool = False
    """If true, a lookup in the output layer's table has a gradient only for the rows that it read."""
    fuses_muon: bool = False
    fuses_spelling: bool = False
    """These two give those optimizers their kernels."""
    # Only decoding uses these:
    best_tokens: Callable[[Tensor, int], tuple[Tensor, Tensor]] = best_tokens
    best_tokens_from_features: Callable[[Any, Tensor, int], tuple[Tensor, Tensor] | None] | None = None
    map_batches: Callable[..., Iterable[Any]] = map
    engine: Engine | None = None
    """What runs the whole network and the whole search in C++. The model's copy then only gives attention weights."""

    def use(self, description: str, subclasses: Mapping[Any, Any] | None = None, **choices: Any) -> None:
        """Adds a fast path: its words for the log, the subclasses that it puts in, and the fields that it sets."""
        self.descriptions.append(description)
        self.subclasses.update(subclasses or {})
        vars(self).update(choices)

    def __str__(self) -> str:
        return ", ".join(self.descriptions) or "none"


def make_plan(model: Seq2Seq, device: torch.device, precision: str, training: bool, may_sample: bool = False) -> Plan:
    """Chooses the fast paths for a plain model. `may_sample` lets training use the sampled gradient."""
    dtype = HALF_TYPES.get(precision, model.output_weight.dtype)
    if device.type != "cpu":
        return _gpu_plan(model, dtype, training)
    has_kernels = binding.library is not None and dtype in binding.FLOATS
    matmul = cpu_matmul.KernelMatmul(dtype) if has_kernels else cpu_matmul.CpuMatmul(dtype)
    plan = Plan(dtype, dtype, matmul, _logit_rows(model, _CPU_LOGITS))
    if has_kernels and binding.has_avx2():
        plan.stepper = QueuedStepper
    if has_kernels:
        plan.subclasses[Additive] = KernelAdditive
    if recurrences := _recurrences(model):
        _plan_cpu_recurrences(plan, recurrences, has_kernels, precision, training)
    if training:
        _plan_cpu_training(plan, model, has_kernels, precision, may_sample)
    else:
        _plan_cpu_decoding(plan, model, has_kernels, precision)
    return plan


def _gpu_plan(model: Seq2Seq, dtype: torch.dtype, training: bool) -> Plan:
    # cuDNN takes bf16 only from version 9.13, so it is handed fp32, which autocast lowers.
    sequence_dtype = torch.float32 if dtype == torch.bfloat16 else dtype
    plan = Plan(dtype, sequence_dtype, Matmul(dtype), _logit_rows(model, _GPU_LOGITS))
    if not (recurrences := _recurrences(model)):
        plan.use("fused attention", {MultiHead: FusedMultiHead})
    elif gates := fused_gates(model.output_weight.device, recurrences[0].is_lstm):
        plan.use("fused gates", gates=gates)
    if training:
        _plan_step_loop(plan, model, has_stepper=plan.gates is not None)
        _plan_loss(plan, FusedLoss)
    return plan


def _plan_cpu_recurrences(
    plan: Plan, recurrences: list[Recurrence], has_kernels: bool, precision: str, training: bool
) -> None:
    is_lstm = recurrences[0].is_lstm
    if has_kernels:
        plan.use("fused gates", gates=partial(layers.lstm_gates, training=training) if is_lstm else layers.gru_gates)
    # The C++ loop gives each thread whole sentences, so it is no faster for a single one, except in bf16.
    pays = training or precision == "bf16"
    weights = [recurrence.rnn.weight_hh_l0 for recurrence in recurrences]
    if plan.stepper is QueuedStepper and pays and _can_queue(plan, weights):
        plan.use("recurrences looped in C++", {Recurrence: scan.ScannedRecurrence})
    elif not is_lstm or precision == "int8":  # On a CPU, PyTorch fuses only an LSTM in floats.
        plan.subclasses[Recurrence] = modules.LoopedRecurrence


def _plan_cpu_training(plan: Plan, model: Seq2Seq, has_kernels: bool, precision: str, may_sample: bool) -> None:
    plan.defers_all_gradients = True  # That also lets every layer's matmul use a kernel that has no gradient.
    if has_kernels and precision == "int16":
        plan.use("packed int16 matmuls", matmul=cpu_matmul.Int16Matmul(plan.dtype))
    elif has_kernels and (binding.has_bf16() if precision == "bf16" else binding.has_avx2()):
        plan.use(f"packed {precision} matmuls")
    if plan.stepper is QueuedStepper:
        decoder: Any = model.decoder
        in_loop = [weight for name, weight in decoder.named_parameters() if not name.startswith("bridge.")]
        has_stepper = _can_queue(plan, in_loop)
    else:
        # Without AVX2, as on ARM, the eager stepper can use the kernels' gates, whose cell is in fp32. The additive
        # score is faster in the model's own loop, where it has a kernel.
        is_additive = any(isinstance(module, Additive) for module in model.modules())
        has_stepper = has_kernels and plan.dtype == torch.float32 and not is_additive
    _plan_step_loop(plan, model, has_stepper)
    if has_kernels and isinstance(model.decoder, TransformerDecoder):
        plan.use("fused blocks without padding", {Seq2Seq: RaggedTransformer, nn.Linear: PackingLinear})
    if has_kernels:
        plan.use("dropout that stores no mask", {nn.Dropout: KernelDropout})
        # With AMX, PyTorch's own matmuls are the faster ones for Muon.
        fuses_muon = precision == "bf16" and binding.has_bf16() and not binding.has_amx()
        plan.use("fused optimizers", fuses_muon=fuses_muon, fuses_spelling=True)
    if has_kernels and may_sample and len(model.output_weight) >= _SMALLEST_SAMPLED_VOCABULARY:
        rows = max(_FEWEST_SAMPLED_ROWS, _logit_rows(model, 2 * _CPU_LOGITS // plan.dtype.itemsize))
        plan.use("fused loss with a sampled gradient", loss=SampledLoss(plan.matmul, rows))
        plan.has_sparse_lookups = True
    else:
        _plan_loss(plan, KernelLoss if has_kernels else FusedLoss)


def _plan_cpu_decoding(plan: Plan, model: Seq2Seq, has_kernels: bool, precision: str) -> None:
    plan.map_batches = search.two_at_a_time
    plan.best_tokens = search.kernel_best_tokens if has_kernels else search.grouped_best_tokens
    can_pack = has_kernels and binding.has_avx2()
    if precision == "int8":
        quantize = cpu_matmul.packed_int8 if can_pack else cpu_matmul.plain_int8
        plan.use("int8 matmuls", matmul=cpu_matmul.DecodingMatmul(plan.matmul, quantize))
        plan.logit_rows = _logit_rows(model, _INT8_LOGITS)
        plan.best_tokens_from_features = search.int8_best_tokens if can_pack else None
        # Padding changes the order of the softmax's sum, and int8 would magnify the last bit.
        plan.softmax_dtype = torch.float64
        if can_pack and can_compile(model):
            plan.use(
                "the search in C++", engine=Engine(model, plan.matmul.prepare), map_batches=search.one_for_each_thread
            )
    elif can_pack and plan.dtype == torch.float32:
        plan.use("packed fp32 matmuls", matmul=cpu_matmul.DecodingMatmul(plan.matmul, plan.matmul.prepare))
    if has_kernels and plan.dtype == torch.float32 and isinstance(model.decoder, TransformerDecoder):
        plan.use("indexed attention", {MultiHead: IndexedMultiHead, TransformerDecoder: IndexedTransformerDecoder})


def _plan_step_loop(plan: Plan, model: Seq2Seq, has_stepper: bool) -> None:
    """Chooses how a decoder that must go step by step is trained."""
    decoder: Any = model.decoder
    if not (isinstance(decoder, BahdanauDecoder) or (isinstance(decoder, LuongDecoder) and decoder.input_feeding)):
        return
    if has_stepper and scan.can_scan(decoder):
        scanned = {LuongDecoder: scan.ScannedLuongDecoder, BahdanauDecoder: scan.ScannedBahdanauDecoder}
        plan.use("the decoder's steps as one operation", scanned)
    else:
        deferring = {LuongDecoder: modules.DeferringLuongDecoder, BahdanauDecoder: modules.DeferringBahdanauDecoder}
        plan.use("the decoder's weight gradients once per batch", deferring)


def _plan_loss(plan: Plan, kind: type[FusedLoss]) -> None:
    if plan.dtype != torch.float16:  # Fused gradients come before loss scaling, so in fp16 they would underflow.
        plan.use("fused loss", loss=kind(plan.matmul, plan.logit_rows))


def _recurrences(model: Seq2Seq) -> list[Recurrence]:
    return [module for module in model.modules() if isinstance(module, Recurrence)]


def _can_queue(plan: Plan, weights: Iterable[Any]) -> bool:
    """Says whether the kernels can pack each matrix and its transpose. That takes AVX2, and in bf16 even sizes."""
    both_ways = (matrix for weight in weights if weight.dim() == 2 for matrix in (weight, weight.T))
    return all(matrices.can_pack(matrix, plan.dtype) for matrix in both_ways)


def _logit_rows(model: Seq2Seq, logits: int) -> int:
    """Returns about as many rows as have this many logits. It is a multiple of 64, which `CpuMatmul` does not pad."""
    return max(1, logits // len(model.output_weight) // 64) * 64


def accelerate(module: nn.Module, plan: Plan) -> Any:
    """Returns a copy of a plain module, built of the plan's subclasses, that shares its weights under the same names.

    The module itself is not changed. A plug-in's score is used as it was written.
    """
    if isinstance(module, Score) and type(module) not in (*BUILT_IN_SCORES.values(), Coverage):
        return module
    # A subclass only overrides methods, so it needs no `__init__`: it takes over the plain module's attributes.
    optimised = object.__new__(plan.subclasses.get(type(module), type(module)))
    children = {name: accelerate(child, plan) for name, child in module.named_children()}
    vars(optimised).update(vars(module), _modules=children, plan=plan)
    return optimised

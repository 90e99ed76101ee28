"""Reads T5 (Raffel et al. 2020), and its gated successors such as mT5 and Flan-T5, in the layout of transformers."""

import base64
import math
import re
from typing import Any, Literal

import torch
from babel import Locale
from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt
from torch import Tensor

from nmt.config.schema import Languages
from nmt.corpus.directions import in_words
from nmt.errors import UserError
from nmt.importing.files import CONFIG, ModelFiles
from nmt.importing.network import Network, Vocabulary, activation, first_weight, renamed
from nmt.importing.vocabulary import read_sentencepiece
from nmt.languages import base_code, same_language
from nmt.log import log
from nmt.model.transformer import RmsNorm
from nmt.symbols import language_tag
from nmt.tokenizer import Tokenizer
from nmt.tokenizer.model_proto import CONTROL, NORMAL, UNKNOWN_PIECE, ModelProto, NormalizerSpec

_PROJECTIONS = {"q": "query", "k": "key", "v": "value", "o": "output"}
_ATTENTION = {
    "encoder.block.#.layer.0.SelfAttention": "encoder.layers.#.attention",
    "decoder.block.#.layer.0.SelfAttention": "decoder.layers.#.self_attention",
    "decoder.block.#.layer.1.EncDecAttention": "decoder.layers.#.source_attention",
}
_NAMES = {
    "encoder.block.#.layer.0.layer_norm": "encoder.layers.#.around_attention.norm",
    "encoder.block.#.layer.1.layer_norm": "encoder.layers.#.around_feed_forward.norm",
    "encoder.final_layer_norm": "encoder.norm",
    "decoder.block.#.layer.0.layer_norm": "decoder.layers.#.around_self_attention.norm",
    "decoder.block.#.layer.1.layer_norm": "decoder.layers.#.around_source_attention.norm",
    "decoder.block.#.layer.2.layer_norm": "decoder.layers.#.around_feed_forward.norm",
    "decoder.final_layer_norm": "decoder.norm",
} | {f"{old}.{key}": f"{new}.{value}" for old, new in _ATTENTION.items() for key, value in _PROJECTIONS.items()}
_FEED_FORWARD = {
    "encoder.block.#.layer.1.DenseReluDense": "encoder.layers.#.feed_forward",
    "decoder.block.#.layer.2.DenseReluDense": "decoder.layers.#.feed_forward",
}
_PLAIN_PARTS, _GATED_PARTS = {"wi": "0", "wo": "2"}, {"wi_0": "gate", "wi_1": "value", "wo": "output"}
_EMBEDDING = ("shared.weight", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight", "lm_head.weight")
_TASK = re.compile(r"translation_([a-z]+)_to_([a-z]+)")
_SPECIAL = re.compile(r"<pad>|</s>|▁?<extra_id_\d+>")


class _Task(BaseModel):
    prefix: str = ""


class _Config(BaseModel):
    """Holds the keys of config.json that matter, with the defaults that transformers gives them."""

    model_type: str
    d_model: PositiveInt = 512
    d_kv: PositiveInt = 64
    d_ff: int = 2048
    num_layers: int = 6
    num_decoder_layers: int | None = None
    num_heads: int = 8
    relative_attention_max_distance: int = Field(default=128, ge=1, le=16384)
    dropout_rate: float = 0.1
    layer_norm_epsilon: float = 1e-6
    feed_forward_proj: str | None = None
    tie_word_embeddings: bool = True
    scale_decoder_outputs: bool | None = None
    pad_token_id: NonNegativeInt = 0
    decoder_start_token_id: NonNegativeInt | None = None
    eos_token_id: NonNegativeInt = 1
    task_specific_params: dict[str, _Task] | None = None

    @property
    def scales_output(self) -> bool:
        """Says whether the features are divided by √D before the output layer, as in the first T5 only."""
        if self.scale_decoder_outputs is not None:
            return self.scale_decoder_outputs
        return self.tie_word_embeddings and self.model_type == "t5"


class _Unigram(BaseModel):
    type: Literal["Unigram"]
    unk_id: NonNegativeInt
    vocab: list[tuple[str, float]]


class _TokenizerJson(BaseModel):
    model: _Unigram
    normalizer: dict[str, Any] | None = None


def read(files: ModelFiles, source_lang: str | None, target_lang: str | None) -> Network:
    """Reads a model, for the directions that fit the given languages."""
    config = files.json(CONFIG, _Config)
    if not math.isclose(config.layer_norm_epsilon, RmsNorm.EPSILON):
        raise UserError(f"{files.name} has a `layer_norm_epsilon` other than T5's {RmsNorm.EPSILON}, which nmt uses.")
    block = config.feed_forward_proj or ("gated-gelu" if config.model_type == "mt5" else "relu")
    is_gated, function = block.startswith("gated-"), "gelu_new" if block == "gated-gelu" else block.split("-")[-1]
    settings = {
        "model.hidden_size": config.d_model,
        "model.feedforward_size": config.d_ff,
        "model.encoder_layers": config.num_layers,
        "model.decoder_layers": config.num_decoder_layers or config.num_layers,
        "model.attention.heads": config.num_heads,
        "model.attention.head_size": config.d_kv,
        "model.activation": activation(function, files.name),
        "model.gated_feedforward": is_gated,
        "model.norm_type": "rms",
        "model.positions": "relative",
        "model.max_distance": config.relative_attention_max_distance,
        "model.dropout": config.dropout_rate,
    }
    vocabulary = _vocabulary(files, config)
    prefixes = _prefixes(files.name, config, vocabulary, source_lang, target_lang)

    weights, scale = files.weights(), config.d_model**0.5
    layers = _layers(weights, config, _GATED_PARTS if is_gated else _PLAIN_PARTS, files)
    embedding = first_weight(weights, files.name, *_EMBEDDING) / scale  # ours are multiplied by √D, and T5's are not
    output = first_weight(weights, files.name, "lm_head.weight", *_EMBEDDING)
    if config.scales_output:
        output = output / scale
    bias = torch.zeros(len(output))
    return Network(settings, layers, embedding, embedding, output, bias, vocabulary, vocabulary, prefixes)


def _layers(weights: dict[str, Tensor], config: _Config, parts: dict[str, str], files: ModelFiles) -> dict[str, Tensor]:
    """Returns the encoder's and the decoder's weights by our names."""
    blocks = {f"{old}.{key}": f"{new}.{value}" for old, new in _FEED_FORWARD.items() for key, value in parts.items()}
    layers = renamed(weights, _NAMES | blocks)
    for name, weight in list(layers.items()):
        if weight.dim() == 2:  # T5's linear layers have no bias
            layers[name.removesuffix("weight") + "bias"] = torch.zeros(len(weight))
        if name.endswith(".query.weight"):  # our scores are divided by √dₖ, and T5's are not
            layers[name] = weight * config.d_kv**0.5
    for stack in ("encoder", "decoder"):
        table = first_weight(
            weights, files.name, f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
        )
        if not 4 <= len(table) < 2 * config.relative_attention_max_distance:
            raise files.misfit()
        buckets = _buckets(len(table), config.relative_attention_max_distance, looks_ahead=stack == "encoder")
        layers[f"{stack}.positions.distance_bias"] = table[buckets]
    return layers


def _buckets(count: int, limit: int, looks_ahead: bool) -> Tensor:
    """Returns the bucket of each distance from -limit to limit. In T5, the distances of a bucket share one bias.

    Half of a direction's buckets hold one short distance each, and the others grow geometrically up to the limit.
    """
    distances = torch.arange(-limit, limit + 1)
    each_way = count // 2 if looks_ahead else count
    short, lengths = each_way // 2, distances.abs()
    growth = (lengths.clamp(min=short) / short).log() / math.log(limit / short)
    buckets = torch.where(lengths < short, lengths, short + (growth * (each_way - short)).long()).clamp(
        max=each_way - 1
    )
    return buckets + each_way * (distances > 0) if looks_ahead else buckets


def _vocabulary(files: ModelFiles, config: _Config) -> Vocabulary:
    """Reads the one vocabulary, whose ids are SentencePiece's. Its tokens for filling in gaps are left out."""
    file = files.first_of("spiece.model", "tokenizer.json").name
    model = _from_tokenizer_json(files) if file == "tokenizer.json" else read_sentencepiece(files, file)
    rows = {entry.piece: row for row, entry in enumerate(model.pieces) if not _SPECIAL.fullmatch(entry.piece)}
    unknown = next((row for row, entry in enumerate(model.pieces) if entry.type == UNKNOWN_PIECE), None)
    if unknown is None:
        raise files.damaged(file)
    start = config.pad_token_id if config.decoder_start_token_id is None else config.decoder_start_token_id
    return Vocabulary(model, rows, (config.pad_token_id, unknown, start, config.eos_token_id))


def _from_tokenizer_json(files: ModelFiles) -> Any:
    """Rebuilds the SentencePiece model from the file that transformers saves in its place since version 5."""
    stored, model = files.json("tokenizer.json", _TokenizerJson), ModelProto()
    for row, (piece, score) in enumerate(stored.model.vocab):
        kind = CONTROL if _SPECIAL.fullmatch(piece) else NORMAL
        model.pieces.add(piece=piece, score=score, type=UNKNOWN_PIECE if row == stored.model.unk_id else kind)
    normalizer = stored.normalizer or {}
    for step in normalizer.get("normalizers", [normalizer]):
        if table := step.get("precompiled_charsmap"):
            model.normalizer_spec = NormalizerSpec(precompiled_charsmap=base64.b64decode(table)).SerializeToString()
    return model


def _prefixes(
    model: str, config: _Config, vocabulary: Vocabulary, source_lang: str | None, target_lang: str | None
) -> dict[Languages, list[int]]:
    """Returns the directions, each with its task prefix, such as `translate English to German:`."""
    tasks = (config.task_specific_params or {}).items()
    listed = {(match[1], match[2]): task.prefix for name, task in tasks if (match := _TASK.fullmatch(name))}
    texts = {
        (source_lang or source, target_lang or target): text
        for (source, target), text in listed.items()
        if same_language(source_lang or source, source) and same_language(target_lang or target, target)
    }
    if not texts:
        offered = ", ".join(map(in_words, listed))
        if not source_lang or not target_lang:
            stated = f"lists only {offered}" if listed else "does not name its languages"
            raise UserError(f"{model} {stated}. Give both --source-lang and --target-lang.")
        texts = {(source_lang, target_lang): _unlisted_prefix(vocabulary, source_lang, target_lang)}
        log.warning(
            f"{model} does not list {in_words((source_lang, target_lang))} among its tasks. It is asked with "
            f"`{texts[source_lang, target_lang]}`, and may need fine-tuning before it translates that."
        )
    tokenizer = Tokenizer(vocabulary.model.SerializeToString())
    unknown = vocabulary.reserved_rows[1]
    return {
        languages: [vocabulary.rows.get(token, unknown) for token in tokenizer.spell(text)[:-1]]
        for languages, text in texts.items()
    }


def _unlisted_prefix(vocabulary: Vocabulary, source_lang: str, target_lang: str) -> str:
    """Words a prefix as T5's own are worded, unless the vocabulary has a tag for the target language."""
    if (tag := language_tag(base_code(target_lang))) in vocabulary.rows:
        return tag
    source, target = (Locale("en").languages.get(base_code(code), code) for code in (source_lang, target_lang))
    return f"translate {source} to {target}:"

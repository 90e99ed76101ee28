"""Reads OPUS-MT's models, in the layout of transformers' `MarianMTModel`. They are post-norm Transformers."""

import re

import torch
from pydantic import BaseModel, NonNegativeInt, PositiveInt
from torch import Tensor

from nmt.config.schema import Languages
from nmt.errors import UserError, some
from nmt.importing.files import CONFIG, ModelFiles
from nmt.importing.network import Network, Vocabulary, activation, first_weight, renamed
from nmt.importing.vocabulary import read_sentencepiece
from nmt.languages import base_code, fit_of, full_code, names, same_language

_PROJECTIONS = {"q_proj": "query", "k_proj": "key", "v_proj": "value", "out_proj": "output"}
_ATTENTION = {
    "encoder.layers.#.self_attn": "encoder.layers.#.attention",
    "decoder.layers.#.self_attn": "decoder.layers.#.self_attention",
    "decoder.layers.#.encoder_attn": "decoder.layers.#.source_attention",
}
_NAMES = {
    "encoder.layers.#.self_attn_layer_norm": "encoder.layers.#.around_attention.norm",
    "encoder.layers.#.fc1": "encoder.layers.#.feed_forward.0",
    "encoder.layers.#.fc2": "encoder.layers.#.feed_forward.2",
    "encoder.layers.#.final_layer_norm": "encoder.layers.#.around_feed_forward.norm",
    "decoder.layers.#.self_attn_layer_norm": "decoder.layers.#.around_self_attention.norm",
    "decoder.layers.#.encoder_attn_layer_norm": "decoder.layers.#.around_source_attention.norm",
    "decoder.layers.#.fc1": "decoder.layers.#.feed_forward.0",
    "decoder.layers.#.fc2": "decoder.layers.#.feed_forward.2",
    "decoder.layers.#.final_layer_norm": "decoder.layers.#.around_feed_forward.norm",
} | {f"{old}.{key}": f"{new}.{value}" for old, new in _ATTENTION.items() for key, value in _PROJECTIONS.items()}
_READS_STATES = re.compile(r"\.(query|key|value|feed_forward\.0)\.")
_TAG = re.compile(r">>([A-Za-z][\w-]*)<<", re.ASCII)
_MOST_DIRECTIONS = 8  # with more target languages than this, the user has to pick one


class _Config(BaseModel):
    """Holds the keys of config.json that matter, with the defaults that transformers gives them."""

    d_model: PositiveInt = 1024
    encoder_layers: int = 12
    decoder_layers: int = 12
    encoder_attention_heads: int = 16
    decoder_attention_heads: int = 16
    encoder_ffn_dim: int = 4096
    decoder_ffn_dim: int = 4096
    activation_function: str = "gelu"
    dropout: float = 0.1
    scale_embedding: bool = False
    share_encoder_decoder_embeddings: bool = True
    tie_word_embeddings: bool = True
    pad_token_id: NonNegativeInt = 58100
    decoder_start_token_id: NonNegativeInt = 58100
    eos_token_id: NonNegativeInt = 0


class _TokenizerConfig(BaseModel):
    source_lang: str | None = None
    target_lang: str | None = None
    separate_vocabs: bool = False


def read(files: ModelFiles, source_lang: str | None, target_lang: str | None) -> Network:
    """Reads a model, for the directions that fit the given languages."""
    config, stated = files.json(CONFIG, _Config), _TokenizerConfig()
    for size in ("attention_heads", "ffn_dim"):
        if getattr(config, f"encoder_{size}") != getattr(config, f"decoder_{size}"):
            raise UserError(f"`encoder_{size}` and `decoder_{size}` of {files.name} differ, and nmt has one for both.")
    settings = {
        "model.hidden_size": config.d_model,
        "model.feedforward_size": config.encoder_ffn_dim,
        "model.encoder_layers": config.encoder_layers,
        "model.decoder_layers": config.decoder_layers,
        "model.attention.heads": config.encoder_attention_heads,
        "model.activation": activation(config.activation_function, files.name),
        "model.norm": "post",
        "model.dropout": config.dropout,
    }
    if files.find("tokenizer_config.json"):
        stated = files.json("tokenizer_config.json", _TokenizerConfig)
    source = _vocabulary(files, config, "source.spm", "vocab.json")
    target = _vocabulary(files, config, "target.spm", "target_vocab.json" if stated.separate_vocabs else "vocab.json")
    prefixes = _prefixes(files.name, source, stated, source_lang, target_lang)

    weights = {name.removeprefix("model."): tensor for name, tensor in files.weights().items()}
    tables = _tables(weights, config, files.name)
    if any(table.shape[1:] != (config.d_model,) for table in tables):
        raise files.misfit()
    # Marian's position vectors have all sines first. Ours alternate with the cosines, so the states are reordered.
    columns = torch.arange(config.d_model)
    order = columns // 2 + columns % 2 * ((config.d_model + 1) // 2)
    layers = {name: _reordered(name, tensor, order) for name, tensor in renamed(weights, _NAMES).items()}
    source_table, target_table, output = (table[:, order] for table in tables)
    if not config.scale_embedding:  # ours are always multiplied by √D
        source_table, target_table = source_table / config.d_model**0.5, target_table / config.d_model**0.5
    bias = weights.get("final_logits_bias", torch.zeros(len(output))).flatten()
    return Network(settings, layers, source_table, target_table, output, bias, source, target, prefixes)


def _reordered(name: str, weight: Tensor, order: Tensor) -> Tensor:
    """Reorders the axis on which a weight meets the states: its inputs if it reads them, and else its outputs."""
    if _READS_STATES.search(name):
        return weight[:, order] if weight.dim() == 2 else weight
    return weight[order]


def _tables(weights: dict[str, Tensor], config: _Config, model: str) -> list[Tensor]:
    """Returns the source's embedding, the target's, and the output layer's matrix."""
    source, target, output = ["encoder.embed_tokens.weight"], ["decoder.embed_tokens.weight"], ["lm_head.weight"]
    if config.share_encoder_decoder_embeddings:
        source, target = [*source, "shared.weight", *target], [*target, "shared.weight", *source]
    if config.tie_word_embeddings:
        target = output = target + output
        source += output if config.share_encoder_decoder_embeddings else []
    return [first_weight(weights, model, *aliases) for aliases in (source, target, output)]


def _vocabulary(files: ModelFiles, config: _Config, sentencepiece_file: str, rows_file: str) -> Vocabulary:
    """Reads one side's vocabulary. SentencePiece only cuts the text, and the ids come from a JSON file."""
    model, rows = read_sentencepiece(files, sentencepiece_file), files.json(rows_file, dict[str, NonNegativeInt])
    if "<unk>" not in rows:
        raise files.damaged(rows_file)
    padding = rows.get("<pad>", config.pad_token_id)
    return Vocabulary(model, rows, (padding, rows["<unk>"], config.decoder_start_token_id, config.eos_token_id))


def _prefixes(
    model: str, source: Vocabulary, stated: _TokenizerConfig, source_lang: str | None, target_lang: str | None
) -> dict[Languages, list[int]]:
    """Returns the directions, each with the tag that picks it, such as `>>deu<<`, if the model has tags."""
    source_lang = _language(model, "source", source_lang, stated.source_lang)
    tags = {match[1]: row for token, row in source.rows.items() if (match := _TAG.fullmatch(token))}
    if not tags:
        return {(source_lang, _language(model, "target", target_lang, stated.target_lang)): []}
    if not target_lang:
        if len(tags) > _MOST_DIRECTIONS:
            raise UserError(f"{model} translates into {some(sorted(tags))}. Say which, with --target-lang.")
        return {(source_lang, full_code(code)): [row] for code, row in sorted(tags.items())}
    best = max(tags, key=lambda code: (code == target_lang, fit_of(code, target_lang)))
    if not fit_of(best, target_lang):
        raise UserError(f"{model} does not translate into {target_lang}. It has {some(sorted(tags))}.")
    return {(source_lang, target_lang): [tags[best]]}


def _language(model: str, side: str, given: str | None, stated: str | None) -> str:
    """Returns one side's language. What a model states may also be a group of languages, such as `gem` or `en+fr`."""
    if not stated or not re.fullmatch("[a-z]{2,3}", stated) or stated == "mul" or not names(stated, ()):
        if not given:
            raise UserError(f"{model} does not name one {side} language. Give it with --{side}-lang.")
        return given
    if given and not same_language(given, stated):
        raise UserError(f"the {side} language of {model} is {stated}, not {given}. Leave out --{side}-lang.")
    return given or base_code(stated)

"""Writes a public model as a model folder."""

import re
from collections.abc import Callable
from pathlib import Path

import torch
from pydantic import BaseModel
from torch import Tensor

from nmt import symbols
from nmt.atomic import new_folder
from nmt.backends.pytorch.weights import as_arrays
from nmt.config.keys import nest
from nmt.config.loading import validate
from nmt.config.resolving import portable_settings, resolve
from nmt.config.schema import Config
from nmt.errors import UserError
from nmt.folder.manifest import Direction, Manifest
from nmt.folder.model import MANIFEST, STATISTICS, ModelFolder
from nmt.folder.prepared import learnt_files
from nmt.folder.tensors import write_tensors
from nmt.importing import marian, t5
from nmt.importing.files import CONFIG, ModelFiles, open_files
from nmt.importing.network import Network
from nmt.importing.statistics import statistics_for
from nmt.importing.vocabulary import Rewritten, rewrite
from nmt.model.seq2seq import Seq2Seq
from nmt.tokenizer import Tokenizers
from nmt.tokenizer.model_proto import BPE, ModelProto, TrainerSpec

FAMILIES: dict[str, Callable[[ModelFiles, str | None, str | None], Network]] = {
    "marian": marian.read,
    "t5": t5.read,
    "mt5": t5.read,
}
"""This maps each `model_type` that can be imported to its reader."""
_LONGEST_SOURCE = 256  # tokens. These models take 512, but have learnt to translate single sentences
_LENGTH_RATIO = 1.5  # it only bounds a translation's length, so it is on the high side
_NEVER, _SLOT_LEAD = -30.0, 0.1  # output biases


class _Family(BaseModel):
    model_type: str


def import_model(model: str, output: Path, source_lang: str | None = None, target_lang: str | None = None) -> Manifest:
    """Writes a model of the hub or of a local folder to a new folder, whole or not at all. Returns its manifest."""
    for flag, code in (("--source-lang", source_lang), ("--target-lang", target_lang)):
        if code is not None and not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", code):
            raise UserError(f"{flag} cannot be {code!r}. Give a language code, such as en or pt-BR.")
    files = open_files(model)
    with new_folder(output, last=MANIFEST) as staging:
        # 1. Read the model in our terms, and put its vocabulary and the rows of its embeddings into our order.
        try:
            network = _reader(files)(files, source_lang, target_lang)
            source, target = rewrite(network)
            tables, tying = _tables(network, source, target)
        except IndexError:  # a token or a distance has no row
            raise files.misfit() from None
        tokenizers, weights = Tokenizers(source.tokenizer, target.tokenizer), network.layers | tables
        config = _config(network, tokenizers, tying, model)
        _check(weights, config, tokenizers, model)

        # 2. Write what a run would have written.
        folder = ModelFolder(staging)
        folder.write_config(portable_settings(config))
        folder.write_tokenizers(tokenizers, config.tokenizer.shared)
        folder.write_weights(as_arrays(weights))
        target_embedding = tables["target_embedding"]
        statistics = statistics_for(tokenizers, tables.get("source_embedding", target_embedding), target_embedding)
        directions = _directions(network)
        for direction in directions:
            write_tensors(staging / direction.file_name(STATISTICS), *statistics.stored())
        manifest = Manifest(directions=directions, origin=files.origin(), digests=folder.digests(learnt_files(staging)))
        folder.write_manifest(manifest)
    return manifest


def _reader(files: ModelFiles) -> Callable[[ModelFiles, str | None, str | None], Network]:
    """Returns the reader for the model's family, before any large file is downloaded."""
    if not files.find(CONFIG) and files.find(MANIFEST):
        raise UserError(f"{files.name} is a model folder already. Give it to --model or training.init_from as it is.")
    family = files.json(CONFIG, _Family).model_type
    if family not in FAMILIES:
        raise UserError(
            f"{files.name} is of the family `{family:.40}`, which nmt cannot import. Name an OPUS-MT model (`marian`), "
            "or a T5 (`t5` or `mt5`)."
        )
    return FAMILIES[family]


def _tables(network: Network, source: Rewritten, target: Rewritten) -> tuple[dict[str, Tensor], str]:
    """Returns the weights that have a row for each token, with equal matrices only once, and how they are tied."""
    tables = {
        "source_embedding": network.source_embedding[source.rows],
        "target_embedding": network.target_embedding[target.rows],
        "untied_output": network.output_weight[target.rows],
        "output_bias": network.output_bias[target.rows],
    }
    # A token that borrows a row would take half of its owner's probability. Most are never written, but a slot
    # has to beat its donor. The search forbids it wherever the source has none.
    for index, token in enumerate(target.tokenizer.pieces):
        if token in symbols.SLOTS:
            tables["output_bias"][index] += _SLOT_LEAD
        elif index == symbols.START or token == symbols.MATCH or symbols.tagged_language(token):
            tables["output_bias"][index] += _NEVER
    if tables["untied_output"].equal(tables["target_embedding"]):
        del tables["untied_output"]
    if source is target and tables["source_embedding"].equal(tables["target_embedding"]):
        del tables["source_embedding"]
        return tables, "inputs" if "untied_output" in tables else "all"
    return tables, "none" if "untied_output" in tables else "target"


def _config(network: Network, tokenizers: Tokenizers, tying: str, model: str) -> Config:
    """Returns the config of a run that could have trained this model."""
    source_lang, target_lang = next(iter(network.prefixes))
    trainer = TrainerSpec.FromString(ModelProto.FromString(tokenizers.source.model).trainer_spec)
    settings = network.settings | {
        "output_dir": "imported",
        "data.train": "imported",
        "data.source_lang": source_lang,
        "data.target_lang": target_lang,
        "text.protect": True,
        "tokenizer.type": "bpe" if trainer.model_type == BPE else "unigram",
        "tokenizer.vocab_size": max(map(len, tokenizers)),
        "tokenizer.shared": tokenizers.source is tokenizers.target,
        "model.type": "transformer",
        "model.tie_embeddings": tying,
        "decoding.ban_repeats": False,
    }
    return resolve(validate(nest(settings), f"the {CONFIG} of {model}"))


def _check(weights: dict[str, Tensor], config: Config, tokenizers: Tokenizers, model: str) -> None:
    """Refuses weights that are not those of the network that the config describes, or that are not finite."""
    with torch.device("meta"):
        expected = Seq2Seq(config.model, len(tokenizers.source), len(tokenizers.target)).state_dict()
    for name in expected | weights:
        if name not in weights or name not in expected or weights[name].shape != expected[name].shape:
            raise UserError(f"the weights of {model} do not fit its {CONFIG}, at `{name}`. Fetch both again.")
        if not weights[name].isfinite().all():
            raise UserError(f"{model} has weights that are not finite, in `{name}`. Fetch them again.")


def _directions(network: Network) -> list[Direction]:
    return [
        Direction(
            source_lang=source_lang,
            target_lang=target_lang,
            number=number,
            longest_source=_LONGEST_SOURCE,
            length_ratio=_LENGTH_RATIO,
            stages=["spacing", "wordless"],
        )
        for number, (source_lang, target_lang) in enumerate(network.prefixes, start=1)
    ]

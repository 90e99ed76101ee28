"""Defines what each family of models is read into, and the helpers that the families share."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from torch import Tensor

from nmt.config.keys import Settings
from nmt.config.schema import Languages
from nmt.errors import UserError

ACTIVATIONS = {
    "relu": "relu",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "silu": "swish",
    "swish": "swish",
}
"""This maps the names in transformers to the values of `model.activation`."""


class Vocabulary(NamedTuple):
    """Holds one side's SentencePiece model as it came, and says which row of the embeddings each token has."""

    model: Any
    rows: Mapping[str, int]
    reserved_rows: tuple[int, int, int, int]
    """These are the rows for padding, unknown text, the decoder's start and the end, as in `symbols.NAMES`."""


@dataclass(frozen=True)
class Network:
    """Holds a public model in our terms, except that the embeddings still have their rows in its order."""

    settings: Settings
    """These are the `model.*` keys, but for `tie_embeddings`."""
    layers: dict[str, Tensor]
    """These are the encoder's and the decoder's weights, by our names."""
    source_embedding: Tensor
    target_embedding: Tensor
    output_weight: Tensor
    output_bias: Tensor
    source: Vocabulary
    target: Vocabulary
    prefixes: dict[Languages, list[int]]
    """Each direction has the rows of the tokens that start its sources: a task prefix, a language tag, or none."""


def renamed(weights: Mapping[str, Tensor], table: Mapping[str, str]) -> dict[str, Tensor]:
    """Returns the weights of the modules that the table names, under its new names. `#` is a layer's number."""
    by_new_name = {}
    for name, tensor in weights.items():
        module, _, kind = name.rpartition(".")
        number = re.search(r"(?<=\.)\d+(?=\.)|$", module)
        assert number
        if new := table.get(module.replace(number[0], "#", 1) if number[0] else module):
            by_new_name[f"{new.replace('#', number[0])}.{kind}"] = tensor
    return by_new_name


def first_weight(weights: Mapping[str, Tensor], model: str, *names: str) -> Tensor:
    """Returns the first of these weights that the model has. A file may hold a tied matrix under any of its names."""
    for name in names:
        if name in weights:
            return weights[name]
    raise UserError(f"the weights of {model} lack `{names[0]}`. Name a whole encoder-decoder model.")


def activation(name: str, model: str) -> str:
    """Returns our name for an activation, or refuses one that our Transformer lacks."""
    if name not in ACTIVATIONS:
        raise UserError(f"{model} has the activation `{name}`, and nmt has only {', '.join(ACTIVATIONS)}.")
    return ACTIVATIONS[name]

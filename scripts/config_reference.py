"""Writes docs/config.md and docs/config.schema.json from the schema. A test checks that both are current."""

import json
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from nmt.config.keys import fields
from nmt.config.schema import Config, CorpusEntry

DOCS = Path(__file__).parents[1] / "docs"
INTRODUCTION = """\
# Config

<!-- Written by scripts/config_reference.py. Change that script or nmt/config/schema.py. -->

Only `output_dir`, the two languages and `data.train` are required. Relative paths start at the working directory.
`--set KEY=VALUE` replaces whatever is at a dotted key; VALUE is YAML, and `null` removes the key.
[config.schema.json](config.schema.json) gives an editor completion and checks.

An unknown key is an error. So is a key that would have no effect, such as `window_size` with `window: global`.
A default follows the keys that you give and the size of the corpus, as the second column says.
The run folder's `config.yaml` shows what each one became.
"""
FOLLOWING = {
    "tokenizer.vocab_size": "1,000 to 16,000, by the corpus",
    "model.hidden_size": "128 to 512, by the corpus and `max_minutes`",
    "model.embedding_size": "`hidden_size`",
    "model.feedforward_size": "4 × `hidden_size`",
    "model.encoder_layers": "2; a Transformer's is 3",
    "model.decoder_layers": "2; a Transformer's is 3",
    "model.dropout": "0.1 to 0.2, by the passes over the corpus",
    "model.tie_embeddings": "`all`; `target` without a shared tokenizer",
    "model.attention.score": "`scaled_general`; `additive` with `bahdanau` or `size`; else `scaled_dot` with `heads`",
    "model.attention.size": "`hidden_size` / `heads`",
    "model.attention.heads": "1; a Transformer's is 4",
    "model.attention.window": "`global`; `local_p` with `window_size`",
    "training.max_epochs": "10 to 40, by the corpus, if no limit is given",
    "training.word_dropout": "0 to 0.1, by the passes over the corpus",
    "training.consistency_weight": "0; 1 for 10 passes or more",
    "training.share_spelling": "`true`; `false` with `adamw`",
    "training.exact_gradient": "`false`; `true` without any dropout",
    "training.weight_decay": "0.1; 0.25 for a run of under about 2,000 steps",
    "training.batch_tokens": "256 to 2,048, by the corpus",
    "training.learning_rate": (
        "0.01 for a residual RNN with 2,048 tokens a batch, else 0.005; 0.003 with `adamw`; less for wide models; "
        "at most 0.001 with `init_from`"
    ),
}


def row(key: str, field: FieldInfo) -> str:
    options = (field.annotation, *get_args(field.annotation))
    choices = next((get_args(option) for option in options if get_origin(option) is Literal), ())
    default = "required" if field.is_required() else "" if field.default is None else f"`{str(field.default).lower()}`"
    listed = f" One of {', '.join(f'`{choice}`' for choice in choices)}." if choices else ""
    return f"| `{key}` | {FOLLOWING.get(key, default)} | {field.description}{listed} |\n"


def generated() -> dict[Path, str]:
    sections: dict[str, str] = {}
    for key, field in fields().items():
        title = key.rpartition(".")[0] or "Top level"
        sections[title] = sections.get(title, "") + row(key, field)
    sections["A corpus entry"] = "".join(row(key, field) for key, field in fields(CorpusEntry).items())
    heading = "| Key | Default | Meaning |\n| --- | --- | --- |\n"
    page = INTRODUCTION + "".join(f"\n## {title}\n\n{heading}{rows}" for title, rows in sections.items())
    return {DOCS / "config.md": page, DOCS / "config.schema.json": json.dumps(json_schema(), indent=1) + "\n"}


def json_schema() -> dict:
    schema = Config.model_json_schema()
    entry = {"anyOf": [{"type": "string"}, {"$ref": "#/$defs/CorpusEntry"}]}
    data = schema["$defs"]["DataConfig"]["properties"]
    for split in ("train", "valid", "test"):  # the schema has lists only, since loading wraps a lone entry in one
        data[split] = {"description": data[split]["description"], "anyOf": [entry, {"type": "array", "items": entry}]}
    return schema


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")

"""Writes docs/config.md and docs/config.schema.json from the schema. A test checks that both are current."""

import ast
import inspect
import json
from itertools import pairwise
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from nmt.config import schema
from nmt.config.keys import fields
from nmt.config.schema import Config, CorpusEntry

DOCS = Path(__file__).parents[1] / "docs"
INTRODUCTION = """\
# Config

<!-- Written by scripts/config_reference.py. Change that script or nmt/config/schema.py. -->

This page lists every key of the YAML file that `nmt train` reads. Use it to look up what a key does and what its
default is. A config needs only `output_dir`, the two languages and `data.train`. This one also chooses a cell and a
time limit:

```yaml
output_dir: runs/en-de
data:
  source_lang: en
  target_lang: de
  train: pairs.tsv
model:
  cell: gru
training:
  max_minutes: 10
```

The tables write a key with dots, so `model.cell` is `cell` under `model`. On the command line, `--set KEY=VALUE`
replaces whatever is at such a key. The value is YAML, and `null` removes the key. Relative paths start at the working
directory. [config.schema.json](config.schema.json) gives your editor completion and checks.

An unknown key is an error. So is a key that would have no effect, such as `window_size` with `window: global`.

Many defaults follow the corpus and the keys that you give, as the second column says. Numbers change gradually with
the corpus's size. When you [fine-tune](fine-tuning.md) a model, its architecture and tokenizer are kept, and its
dropout, metric, `text.split` and `decoding` are the defaults. The run folder's `config.yaml` shows the result.
"""


def describe_keys() -> None:
    """Gives each key of the schema the docstring under it as its description.

    pydantic could do this, but it would then read the schema's source at every start of `nmt`.
    """
    for section in ast.parse(inspect.getsource(schema)).body:
        if isinstance(section, ast.ClassDef):
            model = getattr(schema, section.name)
            for key, text in pairwise(section.body):
                if isinstance(key, ast.AnnAssign) and isinstance(text, ast.Expr):
                    model.model_fields[key.target.id].description = " ".join(text.value.value.split())
            model.model_rebuild(force=True)


def row(key: str, field: FieldInfo) -> str:
    """Returns one key's row of the Markdown table."""
    options = (field.annotation, *get_args(field.annotation))
    choices = next((get_args(option) for option in options if get_origin(option) is Literal), ())
    default = "" if field.default is None else f"`{str(field.default).lower()}`"
    if field.is_required():
        default = "required"
    listed = f" The choices are {', '.join(f'`{choice}`' for choice in choices)}." if choices else ""
    return f"| `{key}` | {(field.json_schema_extra or {}).get('fitted', default)} | {field.description}{listed} |\n"


def generated() -> dict[Path, str]:
    """Returns the text of each generated file, by its path."""
    describe_keys()
    sections: dict[str, str] = {}
    for key, field in fields().items():
        title = key.rpartition(".")[0] or "Top level"
        sections[title] = sections.get(title, "") + row(key, field)
    sections["A corpus entry"] = "".join(row(key, field) for key, field in fields(CorpusEntry).items())
    heading = "| Key | Default | Meaning |\n| --- | --- | --- |\n"
    page = INTRODUCTION + "".join(f"\n## {title}\n\n{heading}{rows}" for title, rows in sections.items())
    return {DOCS / "config.md": page, DOCS / "config.schema.json": json.dumps(json_schema(), indent=1) + "\n"}


def json_schema() -> dict:
    """Returns the JSON Schema of a config as users write it."""
    schema = Config.model_json_schema()
    entry = {"anyOf": [{"type": "string"}, {"$ref": "#/$defs/CorpusEntry"}]}
    data = schema["$defs"]["DataConfig"]["properties"]
    for split in ("train", "valid", "test"):  # the schema has lists only, since loading wraps a lone entry in one
        data[split] = {"description": data[split]["description"], "anyOf": [entry, {"type": "array", "items": entry}]}
    for section in (schema, *schema["$defs"].values()):
        for key in section["properties"].values():
            if "fitted" in key:
                key["description"] += f" Default: {key.pop('fitted')}."
                del key["default"]
            elif "$ref" in key:  # a section's default would repeat those of its keys
                key.pop("default", None)
    return schema


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")

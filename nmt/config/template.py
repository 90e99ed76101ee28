"""Makes the short, commented config that `nmt init` writes."""

from typing import Any

import yaml

from nmt.config.defaults import CorpusProfile
from nmt.config.keys import Settings
from nmt.config.schema import Config

_SYNTHETIC_EPOCHS = 8
_COMMENTS = {"data.memory": "   # exact matches come back as approved, and the model learns to adapt near ones"}


def starter_config(given: Settings, config: Config, profile: CorpusProfile) -> str:
    """Returns the text of a config that has the given keys, and shows the main defaults that `config` has for them."""
    data = [
        f"  {key.removeprefix('data.')}: {_inline(value)}{_COMMENTS.get(key, '')}"
        for key, value in given.items()
        if key.startswith("data.")
    ]
    if config.data.valid is None and profile.pairs >= config.data.min_pairs_to_split:
        data.append("  # valid and test are split off train, unless you name files for them in the same way.")
    if config.data.train[0].path:
        data.append("  # To pick or swap a table's columns: train: {path: FILE, columns: [2, 1]}")
    data_lines = "\n".join(data)
    return f"""\
# Sized for {profile.pairs:,} training pairs. A key that is left out gets a default that suits the rest.
output_dir: {_inline(config.output_dir)}
data:
{data_lines}
{_from_parent(config) if config.training.init_from else _from_scratch(config)}
  # max_minutes: 10     # the first limit reached ends the run, and the schedule is fitted to it
"""


def _from_parent(config: Config) -> str:
    return f"""\
training:
  init_from: {_inline(config.training.init_from)}   # the network and the defaults for fine-tuning follow this model"""


def _from_scratch(config: Config) -> str:
    """Writes the sizes and the limit. With background they are comments, as they follow how much of it a run uses."""
    is_synthetic = config.data.train[0].corpus == "synthetic"
    epochs = _SYNTHETIC_EPOCHS if is_synthetic else config.training.max_epochs
    unset = "# " if config.data.background else ""
    return f"""\
tokenizer:
  {unset}vocab_size: {config.tokenizer.vocab_size}
model:
  {unset}hidden_size: {config.model.hidden_size}
  # cell: lstm          # lstm | gru
  # attention:
  #   type: luong       # luong | bahdanau | none
  #   query: last       # last | sum | learned
training:
  {unset}max_epochs: {epochs:g}"""


def _inline(value: Any) -> str:
    """Formats a value as YAML on one line. A corpus entry gets its shortest form."""
    if isinstance(value, list):
        entries = [entry["path"] if list(entry) == ["path"] else entry for entry in value]
        value = entries[0] if len(entries) == 1 else entries
    text = yaml.safe_dump([value], default_flow_style=True, sort_keys=False, allow_unicode=True, width=10**6)
    return text.strip()[1:-1]

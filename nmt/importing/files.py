"""Reads a public model's files, from a local folder or from the Hugging Face hub. No code in them is ever run."""

import os
import pickle
import re
import sys
from pathlib import Path
from typing import Any, TypeVar

import safetensors.torch
import torch
import yaml
from pydantic import BaseModel, TypeAdapter, ValidationError
from torch import Tensor

from nmt.errors import RunError, UserError, is_out_of_memory
from nmt.folder.manifest import Origin
from nmt.log import log
from nmt.text.files import user_path

CONFIG = "config.json"
# A large model has an index, which names the files that hold its parts.
_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json")
_NOTICES = ("LICENSE", "LICENSE.txt", "LICENSE.md", "NOTICE")
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_CARD_METADATA = re.compile(r"\s*---\s*\n(.*?)\n---", re.S)
T = TypeVar("T")


class _Index(BaseModel):
    weight_map: dict[str, str]


class ModelFiles:
    """Reads the files of a model in a local folder, and names any that is missing or damaged."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.revision: str | None = None

    def find(self, file: str) -> Path | None:
        """Returns the path of a file, or None if the model lacks it."""
        path = user_path(self.name) / file
        return path if path.is_file() else None

    def first_of(self, *files: str) -> Path:
        """Returns the path of the first of these files that the model has, and refuses a model that has none."""
        if path := next(filter(None, map(self.find, files)), None):
            return path
        raise self._missing(" or ".join(files))

    def json(self, file: str, kind: type[T]) -> T:
        """Reads a JSON file, and checks that its content is of this type."""
        try:
            return TypeAdapter(kind).validate_json(self.first_of(file).read_text("utf-8-sig", "replace"))
        except ValidationError as error:
            problem = error.errors()[0]
            if not problem["loc"]:
                raise self.damaged(file) from None
            key = ".".join(map(str, problem["loc"]))
            raise UserError(
                f"{self.name} cannot be imported because of `{key}` in its {file}: {problem['msg']}."
            ) from None

    def weights(self) -> dict[str, Tensor]:
        """Reads the weights in fp32, by their names in the files."""
        paths = [self.first_of(*_WEIGHTS)]
        if paths[0].suffix == ".json":
            parts = self.json(paths[0].name, _Index).weight_map.values()
            paths = list(map(self.first_of, sorted({Path(part).name for part in parts})))
        return {name: tensor for path in paths for name, tensor in self._tensors(path).items()}

    def origin(self) -> Origin:
        """Returns the model's name and licence. They hold no local path, since exports keep them."""
        notices = {file: path.read_text("utf-8", "replace") for file in _NOTICES if (path := self.find(file))}
        card = self._card()
        licence = card.get("license_name") or card.get("license") or ", ".join(f"in its {file}" for file in notices)
        if not licence:
            log.warning(f"{self.name} names no licence in a README.md. Find out its terms before you share the model.")
        return Origin(
            name=self.name if self.revision else user_path(self.name).resolve().name,
            revision=self.revision,
            licence=", ".join(map(str, licence)) if isinstance(licence, list) else str(licence) or None,
            notices=notices,
        )

    def damaged(self, file: str) -> UserError:
        """Returns the error for a file that cannot be read."""
        return UserError(
            f"the {file} of {self.name} is cut off or damaged. Fetch it again (in a git clone, with `git lfs pull`)."
        )

    def misfit(self) -> UserError:
        """Returns the error for files that do not belong together."""
        return UserError(f"the weights of {self.name} do not fit its {CONFIG} and tokenizer. Fetch them all again.")

    def _missing(self, files: str) -> Exception:
        return UserError(
            f"{self.name} has no {files}. Name a whole OPUS-MT or T5 model, in the layout of transformers."
        )

    def _card(self) -> dict[str, Any]:
        """Reads the YAML at the top of the model card."""
        path = self.find("README.md")
        match = _CARD_METADATA.match(path.read_text("utf-8-sig", "replace")) if path else None
        try:
            metadata = yaml.safe_load(match[1]) if match else None
        except yaml.YAMLError:
            return {}
        return metadata if isinstance(metadata, dict) else {}

    def _tensors(self, path: Path) -> dict[str, Tensor]:
        try:
            if path.suffix == ".safetensors":
                stored = safetensors.torch.load_file(path)
            else:
                stored = torch.load(path, "cpu", weights_only=True)
            return {name: tensor.float() for name, tensor in stored.items()}
        except Exception as error:  # the errors of the two readers have no common base
            if is_out_of_memory(error):
                raise
            if isinstance(error, pickle.UnpicklingError) and "GLOBAL" in str(error):
                raise UserError(
                    f"the {path.name} of {self.name} is a pickle that holds code, and not only weights. nmt does not "
                    "run it. Ask the model's maker for a model.safetensors."
                ) from None
            raise self.damaged(path.name) from None


class HubFiles(ModelFiles):
    """Downloads each file into the hub's cache when it is first needed. All come from one revision."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._is_unreachable = False

    def find(self, file: str) -> Path | None:
        """Returns the path of a file in the cache, or None if neither the hub nor the cache has it."""
        os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # the library reads this as it is imported
        from huggingface_hub import errors, hf_hub_download
        from huggingface_hub.utils import disable_progress_bars

        if not sys.stderr.isatty():
            disable_progress_bars()
        try:
            path = Path(hf_hub_download(self.name, file, revision=self.revision, local_files_only=self._is_unreachable))
        except errors.LocalEntryNotFoundError as error:
            if isinstance(error.__cause__, errors.HfHubHTTPError):  # the hub answered, but not with the file
                if not self.revision:
                    raise self._failure(f"HTTP {error.__cause__.response.status_code}") from None
            else:
                self._is_unreachable = True
            return None
        except errors.EntryNotFoundError:
            return None
        except errors.GatedRepoError:
            raise UserError(f"{self.name} is gated. Accept its terms on the hub, and set HF_TOKEN.") from None
        except (errors.RepositoryNotFoundError, errors.HFValidationError):
            raise UserError(
                f"{self.name} is neither a folder nor a public model on the Hugging Face hub. Check the name."
            ) from None
        except Exception as error:  # the HTTP client's errors, which differ between the library's versions
            raise self._failure(f"{type(error).__name__}: {error!s:.200}") from None
        self.revision = path.parent.name  # the cache has a folder for each commit
        return path

    def _missing(self, files: str) -> Exception:
        if self._is_unreachable:
            return self._failure(f"the hub cannot be reached, and its cache has no {files}")
        return super()._missing(files)

    def _failure(self, cause: str) -> RunError:
        return RunError(
            f"could not download {self.name} from the Hugging Face hub ({cause}). Check the name, the network and "
            "HF_HUB_OFFLINE, or name a local folder that holds the model's files."
        )


def open_files(model: str) -> ModelFiles:
    """Returns the files of the folder of this name or, if there is none, those of the model on the hub."""
    path = user_path(model)
    if model and path.is_dir():
        return ModelFiles(model)
    if path.exists():
        raise UserError(f"{model} is not a folder. Name the folder that holds the model's {CONFIG}.")
    if not _HUB_NAME.fullmatch(model):  # a mistyped path is not sent to the hub
        raise UserError(f"{model} is neither a folder nor a name on the hub, such as google-t5/t5-small.")
    return HubFiles(model)

"""Copies a model alone: without optimizer state, local paths or, unless asked for, corpus text."""

from pathlib import Path

from nmt.atomic import new_folder, write_whole
from nmt.config.resolving import portable_settings
from nmt.errors import UserError
from nmt.folder.manifest import Manifest
from nmt.folder.model import COUNTERPARTS, MANIFEST, MEMORY, STATISTICS, ModelFolder
from nmt.folder.prepared import learnt_files
from nmt.folder.run import RunFolder
from nmt.folder.tensors import write_tensors
from nmt.stages.pipeline import example_encoder, load_memory
from nmt.stages.upgrade import load_complete_statistics, stored_counterparts


def export_model(model: RunFolder, output: Path, with_memory: bool = False, as_onnx: bool = False) -> None:
    """Writes the model to a new folder, whole or not at all."""
    with new_folder(output, last=MANIFEST) as staging:
        config, export = model.config(), ModelFolder(staging)
        directions = [each for each in model.directions(config) if each.is_offered]
        if with_memory and "memory" not in directions[0].stages:
            raise UserError(f"--with-memory: {model.path} has no memory. A run keeps one with `data.memory: true`.")
        export.write_config(portable_settings(config))
        export.write_tokenizers(model.tokenizers(config), config.tokenizer.shared)
        graphs = _write_weights(model, export, as_onnx)
        for direction in directions:
            statistics = load_complete_statistics(model, direction) if config.text.protect else None
            if statistics:
                shared = statistics if with_memory else statistics.without_rare_words()
                write_tensors(staging / direction.file_name(STATISTICS), *shared.stored())
            if counterparts := stored_counterparts(model, direction):
                write_tensors(staging / direction.file_name(COUNTERPARTS), counterparts)
            if with_memory and (memory := load_memory(model, direction)):
                if "matches" in direction.stages:  # a folder may have been stored without examples
                    memory = memory.with_examples(example_encoder(statistics, model.tokenizers(config), direction))
                write_tensors(staging / direction.file_name(MEMORY), memory.arrays())
            else:
                direction.stages = [name for name in direction.stages if name != "memory"]
        digests = export.digests(learnt_files(staging))
        origin = model.manifest().origin
        export.write_manifest(Manifest(directions=directions, origin=origin, digests=digests, graphs=graphs))


def _write_weights(model: ModelFolder, export: ModelFolder, as_onnx: bool) -> dict[str, str]:
    """Writes the weights or the ONNX graphs, and returns the digest of each ONNX file."""
    if not as_onnx:
        export.write_weights(model.weights())
        return {}
    from nmt.export.files import onnx_files  # it imports torch

    files = onnx_files(model)
    for name, content in files.items():
        write_whole(export.path / name, content)
    return {name: export.digest(name) for name in files}

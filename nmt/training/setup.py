"""Readies a run folder: starts a new run in it, or checks that the config still fits the one it holds."""

import hashlib
import json
import zlib
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

from nmt.backends.pytorch.weights import load_model
from nmt.config.continuing import fixed_settings, resumed_config, saved_config
from nmt.config.defaults import CorpusProfile
from nmt.config.keys import Settings
from nmt.config.resolving import applicable_settings
from nmt.config.schema import Config, Languages
from nmt.corpus.directions import Directions
from nmt.corpus.splits import Corpus, open_corpus
from nmt.errors import UserError
from nmt.folder.manifest import FORMAT_VERSION, Direction, Manifest
from nmt.folder.model import CHECKPOINT, MEMORY, WEIGHTS
from nmt.folder.prepared import Contents, Prepared, corpus_fingerprints, learnt_files
from nmt.folder.run import RunFolder
from nmt.folder.tensors import write_tensors
from nmt.folder.warm_start import WarmStart
from nmt.log import log
from nmt.stages.pipeline import load_memory, load_statistics
from nmt.stages.protection.recounting import counted_statistics
from nmt.stages.protection.statistics import CorpusStatistics
from nmt.training.choices import explain_choices
from nmt.training.memory import with_missing_pairs
from nmt.training.parent_pairs import inherited_pairs, kept_parent_pairs
from nmt.training.plug_in_trial import try_score
from nmt.training.preparation import Inherited, prepare

Trial = Callable[[Config, Prepared], None]
"""Takes one step of a new run, and keeps nothing of it."""
OnHardware = Callable[[CorpusProfile], CorpusProfile]
"""Adds what the defaults need to know of the device."""


def set_up(folder: RunFolder, given: Settings, restart: bool, on_hardware: OnHardware, trial: Trial) -> Config:
    """The fully resolved config. Nothing of an earlier run is removed before the new one has taken a step."""
    if not restart:
        folder.manifest()
        if folder.checkpoint.exists():
            return _resume(folder, given)
        if (folder.path / WEIGHTS).exists():
            raise UserError(
                f"{folder.path} holds a model but no {CHECKPOINT} to resume from. Choose another output_dir "
                "(training.init_from can start from this model), or discard it with --restart."
            )
    return _start(folder, given, on_hardware, trial)


def _start(folder: RunFolder, given: Settings, on_hardware: OnHardware, trial: Trial) -> Config:
    origin = WarmStart(given)
    draft = origin.config_for()
    try_score(draft.model)
    folder.check_back_translations(draft.data)
    if origin.parent:
        load_model(origin.parent, origin.parent_config)  # damaged weights are refused now, before any work
        origin.warn_of_lost_directions()
    inherited, fingerprints = _inherited(origin, draft), corpus_fingerprints(draft.data)

    def config_for(profile: CorpusProfile) -> Config:
        return origin.config_for(on_hardware(profile))

    def key_for(profile: CorpusProfile) -> str:
        return _prepared_key(config_for(profile), fingerprints, inherited)

    def write(corpus: Corpus, profile: CorpusProfile, place: Path) -> Contents:
        return prepare(corpus, config_for(profile), inherited, place)

    if is_current := folder.prepared.is_current(key_for):
        log.info("The files and the tokenizer are unchanged, so the prepared data is reused.")
    prepared = folder.prepared
    with nullcontext(prepared) if is_current else prepared.rebuilt(draft, key_for, write, inherited.pairs) as new:
        profile = new.profile()
        config = config_for(profile)
        explain_choices(given, config, profile, has_own_tokenizer=not origin.tokenizers)
        if folder.checkpoint.exists() or (folder.path / WEIGHTS).exists():
            trial(config, new)

    folder.discard_results()
    folder.write_tokenizers(folder.prepared.tokenizers(), config.tokenizer.shared)
    folder.take_from_prepared()
    folder.write_config(applicable_settings(config))
    manifest = Manifest(
        directions=[_with_parents_lengths(each, origin, profile, config) for each in folder.prepared.directions()],
        given_keys=sorted(given),
        fixed_settings=fixed_settings(config),
        fingerprints=fingerprints,
        prepared_key=key_for(profile),
        digests=folder.digests(learnt_files(folder.path)),
    )
    folder.write_manifest(manifest)
    return config


def _prepared_key(config: Config, fingerprints: dict[str, str], inherited: Inherited) -> str:
    recipe = [
        fingerprints,
        config.data.model_dump(exclude={"train", "valid", "test", "monolingual"}),
        config.tokenizer.model_dump(),
        config.text.model_dump(exclude={"split"}),
        [each.pieces for each in inherited.tokenizers or ()],
        [each and sorted(each.words) for each in inherited.statistics.values()],
        [zlib.crc32(part.texts.data) for memory in inherited.memories.values() for part in memory or ()],
        [FORMAT_VERSION, config.training.rehearsal, *inherited.pairs.values()],
    ]
    return hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()


def _inherited(origin: WarmStart, config: Config) -> Inherited:
    statistics = {languages: _parents_statistics(origin, languages) for languages in Directions(config.data).trained}
    memories = {key: load_memory(origin.parent, each) for key, each in origin.continued.items() if origin.parent}
    return Inherited(origin.tokenizers, origin.may_grow, statistics, memories, inherited_pairs(origin))


def _parents_statistics(origin: WarmStart, languages: Languages) -> CorpusStatistics | None:
    if origin.parent and origin.parent_config.text.protect and (direction := origin.parent_direction(languages)):
        return counted_statistics(origin.parent, direction)
    return None


def _with_parents_lengths(direction: Direction, origin: WarmStart, profile: CorpusProfile, config: Config) -> Direction:
    """A few corrections say less about lengths than the parent's corpus did."""
    if old := origin.parent_direction(direction.languages):
        direction.longest_source = max(direction.longest_source, old.longest_source)
        if profile.pairs < config.data.min_pairs_to_split:
            direction.length_ratio = max(direction.length_ratio, old.length_ratio)
            direction.character_ratio = old.character_ratio or direction.character_ratio
    return direction


def _resume(folder: RunFolder, given: Settings) -> Config:
    manifest = folder.manifest()
    saved = saved_config(folder.config(may_lack_keys=True), manifest.fixed_settings)
    config = resumed_config(given, saved, manifest.given_keys)
    fingerprints = corpus_fingerprints(config.data)
    for split in manifest.fingerprints | fingerprints:
        if fingerprints.get(split) != manifest.fingerprints.get(split):
            raise UserError(
                f"the data in `data.{split}` has changed since the checkpoint in {folder.path}. Put it back to "
                "resume, fine-tune in another output_dir with training.init_from, or discard the run with --restart."
            )
    if not folder.prepared.is_current(lambda _: manifest.prepared_key):
        _prepare_again(folder, config, manifest)
    folder.take_from_prepared()
    folder.keep_own_config()
    folder.write_config(applicable_settings(config))
    if manifest.format_version < FORMAT_VERSION:
        _upgrade(folder, config, manifest)
    return config


def _prepare_again(folder: RunFolder, config: Config, manifest: Manifest) -> None:
    """Makes the prepared data from the corpus and from what the run itself has learnt and kept."""
    directions = {each.languages: each for each in folder.directions(config)}
    own = Inherited(
        folder.tokenizers(config),
        may_grow=False,
        statistics={key: load_statistics(folder, each) for key, each in directions.items() if config.text.protect},
        memories={key: load_memory(folder, each) for key, each in directions.items() if config.training.init_from},
        pairs={key: pairs for key, each in directions.items() if (pairs := kept_parent_pairs(folder, each))},
        is_own=True,
    )
    with folder.prepared.rebuilt(
        config, lambda _: manifest.prepared_key, lambda corpus, _, place: prepare(corpus, config, own, place), own.pairs
    ):
        log.info("The prepared data was missing or damaged, and has been made again.")


def _upgrade(folder: RunFolder, config: Config, manifest: Manifest) -> None:
    """Brings a run of an earlier format to the present one, whose memory also has the pairs that were split off."""
    for direction in folder.directions(config):
        if memory := load_memory(folder, direction):
            with open_corpus(config.data, normalize=config.text.normalize) as corpus:
                memory = with_missing_pairs(memory, corpus, direction.languages)
            write_tensors(folder.path / direction.own(MEMORY), memory.arrays())
    changes = {"format_version": FORMAT_VERSION, "digests": folder.digests(learnt_files(folder.path))}
    folder.write_manifest(manifest.model_copy(update=changes))

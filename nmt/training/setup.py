"""Readies a run folder: starts a new run in it, or checks that the config still fits the run that it holds."""

import hashlib
import json
import zlib
from dataclasses import dataclass, replace
from functools import cache

import torch

from nmt.backends.pytorch.runtime import Runtime
from nmt.backends.pytorch.weights import load_model
from nmt.config.continuing import fixed_settings, resumed_config, saved_config
from nmt.config.defaults import CorpusProfile
from nmt.config.keys import Settings
from nmt.config.resolving import applicable_settings
from nmt.config.schema import Config
from nmt.corpus.directions import Directions
from nmt.corpus.profile import profile_of
from nmt.corpus.splits import open_corpus
from nmt.errors import UserError
from nmt.folder.manifest import FORMAT_VERSION, Direction, Manifest
from nmt.folder.model import CHECKPOINT, WEIGHTS, ModelFolder
from nmt.folder.prepared import Prepared, corpus_fingerprints, learnt_files
from nmt.folder.run import RunFolder
from nmt.folder.warm_start import WarmStart, refuse_own_folder
from nmt.log import log
from nmt.model.seq2seq import Seq2Seq
from nmt.stages.pipeline import load_memory, load_statistics
from nmt.stages.upgrade import load_complete_statistics, write_upgrade
from nmt.tokenizer import Tokenizers
from nmt.training.choices import explain_choices, warn_of_unused_background
from nmt.training.cuda_graphs import build_updater
from nmt.training.distributed import ProcessGroup
from nmt.training.feed import batch_stream
from nmt.training.parent_pairs import inherited_memories, inherited_pairs, kept_parent_pairs
from nmt.training.phases import training_set
from nmt.training.plug_in_trial import try_score
from nmt.training.preparation import Inherited, prepare
from nmt.training.speed import relative_speed
from nmt.training.teacher import Teacher, teacher_fingerprint
from nmt.training.terms import Terms
from nmt.training.transfer import inherited_weights


def set_up(folder: RunFolder, given: Settings, restart: bool, runtime: Runtime, processes: int) -> Config:
    """Readies the folder for the first step, and returns the config with every default filled in."""
    if not restart:
        folder.manifest()  # refuses one that is damaged, or of a newer format
        if folder.checkpoint.exists():
            return _resume(folder, given)
        if (folder.path / WEIGHTS).exists():
            raise UserError(
                f"{folder.path} holds a model but no {CHECKPOINT} to resume from. Choose another output_dir "
                "(training.init_from can start from this model), or discard it with --restart."
            )
    return _start(folder, given, runtime, processes)


def initial_model(config: Config, tokenizers: Tokenizers, resuming: bool) -> Seq2Seq:
    """Builds the network, with seeded random weights or, in a new run that has a parent, with the parent's."""
    torch.manual_seed(config.seed)
    model = Seq2Seq(config.model, len(tokenizers.source), len(tokenizers.target), config.training.word_dropout)
    if config.training.init_from and not resuming:
        model.load_state_dict(inherited_weights(ModelFolder(config.training.init_from), tokenizers, model.state_dict()))
    return model


def _start(folder: RunFolder, given: Settings, runtime: Runtime, processes: int) -> Config:
    """Starts a new run. Nothing of an earlier one is removed before the new one has taken a step."""
    # 1. Check what can be checked without the corpus. Some of the draft's defaults will change once that is read.
    warm_start = WarmStart(given)
    draft = warm_start.config_for()
    try_score(draft.model)
    folder.check_back_translations(draft.data)
    for path in draft.data.teacher or ():
        refuse_own_folder("data.teacher", path, folder.path)
    if warm_start.parent:
        load_model(warm_start.parent, warm_start.parent_config)  # refuses damaged weights
        warm_start.warn_of_losses()
    inherited, fingerprints = _inherited(warm_start, draft), corpus_fingerprints(draft.data)
    if draft.data.teacher:
        fingerprints["teacher"] = teacher_fingerprint(draft.data)
    speed = relative_speed(runtime) if given.get("training.max_minutes") else 1.0
    recipe = _Recipe(warm_start, inherited, fingerprints, speed * processes, has_gpu=runtime.device.type == "cuda")

    with folder.prepared.staging() as staged:
        # 2. Reuse the prepared data, or else prepare the corpus beside it.
        prepared = folder.prepared
        if prepared.is_whole() and prepared.key() == recipe.prepared_key(prepared.profile()):
            log.info("The files and the tokenizer are unchanged, so the prepared data is reused.")
        else:
            with open_corpus(draft.data, staged.path, draft.text.normalize, inherited.pairs) as corpus:
                learn_terms = cache(Terms.learn)
                if draft.data.teacher:
                    teacher = Teacher(folder, fingerprints["teacher"], may_have_changed=False)
                    corpus.add_distilled(teacher.pairs(corpus, str(runtime.device), learn_terms))
                profile = profile_of(corpus)
                contents = prepare(corpus, recipe.config_for(profile), inherited, staged.path, learn_terms)
            staged.write_summary(contents, profile, recipe.prepared_key(profile))
            prepared = staged
        profile = prepared.profile()
        config = recipe.config_for(profile)
        explain_choices(given, config, profile, has_own_tokenizer=not warm_start.tokenizers)

        # 3. If an earlier run would be lost, first see that the new one can train.
        if folder.checkpoint.exists() or (folder.path / WEIGHTS).exists():
            _take_trial_step(config, prepared, runtime)
        if prepared is staged:
            folder.prepared.replace_with(staged, draft.data)

    # 4. Write the new run's files in the place of the old one's.
    folder.discard_results()
    folder.write_tokenizers(folder.prepared.tokenizers(), config.tokenizer.shared)
    folder.take_from_prepared()
    folder.write_config(applicable_settings(config))
    is_small = profile.pairs < config.data.min_pairs_to_split
    manifest = Manifest(
        directions=[_with_parents_lengths(each, warm_start, is_small) for each in folder.prepared.directions()],
        origin=warm_start.parent.manifest().origin if warm_start.parent else None,
        given_keys=sorted(given),
        fixed_settings=fixed_settings(config),
        fingerprints=fingerprints,
        prepared_key=folder.prepared.key(),
        digests=folder.digests(learnt_files(folder.path)),
    )
    folder.write_manifest(manifest)
    return config


@dataclass
class _Recipe:
    """Holds all that decides a new run's config and its prepared data, but for the profile of the corpus."""

    warm_start: WarmStart
    inherited: Inherited
    fingerprints: dict[str, str]
    speed: float
    has_gpu: bool

    def config_for(self, profile: CorpusProfile) -> Config:
        """Returns the config with the defaults that suit this corpus and the hardware."""
        return self.warm_start.config_for(replace(profile, speed=self.speed, has_gpu=self.has_gpu))

    def prepared_key(self, profile: CorpusProfile) -> str:
        """Hashes all that the prepared data is made from."""
        config, inherited = self.config_for(profile), self.inherited
        ingredients = [
            self.fingerprints,
            config.data.model_dump(exclude={"train", "valid", "test", "monolingual", "background", "teacher"}),
            config.tokenizer.model_dump(),
            config.text.model_dump(exclude={"split"}),
            [tokenizer.pieces for tokenizer in inherited.tokenizers or ()],
            [statistics and sorted(statistics.words) for statistics in inherited.statistics.values()],
            [zlib.crc32(part.texts.data) for each in inherited.memories.values() for part in each or () if part],
            [FORMAT_VERSION, config.training.rehearsal, *inherited.pairs.values()],
        ]
        return hashlib.sha256(json.dumps(ingredients, sort_keys=True).encode()).hexdigest()


def _inherited(warm_start: WarmStart, config: Config) -> Inherited:
    """Loads what the new run's prepared data takes from other models."""
    parent, statistics = warm_start.parent, dict.fromkeys(Directions(config.data).trained)
    for languages in statistics:
        if parent and warm_start.parent_config.text.protect and (direction := warm_start.parent_direction(languages)):
            statistics[languages] = load_complete_statistics(parent, direction)
    memories = inherited_memories(warm_start)
    pairs = inherited_pairs(warm_start, memories)
    return Inherited(warm_start.tokenizers, warm_start.may_grow, statistics, memories, pairs)


def _take_trial_step(config: Config, prepared: Prepared, runtime: Runtime) -> None:
    """Takes one training step in this process alone, and keeps nothing of it."""
    tokenizers, alone = prepared.tokenizers(), ProcessGroup()
    model = initial_model(config, tokenizers, resuming=False).to(runtime.device)
    updater = build_updater(model, tokenizers, config, runtime, alone)
    data = training_set(config, prepared, tokenizers)
    batches = next(batch_stream(data, config.training, alone, runtime.device, epoch=0, fraction=0))
    updater.update(batches.micro_batches, config.training.learning_rate)


def _with_parents_lengths(direction: Direction, warm_start: WarmStart, is_small_corpus: bool) -> Direction:
    """Takes the parent's length limits into account, since a few corrections say less than its corpus did."""
    if parents := warm_start.parent_direction(direction.languages):
        direction.longest_source = max(direction.longest_source, parents.longest_source)
        if is_small_corpus:
            direction.length_ratio = max(direction.length_ratio, parents.length_ratio)
            direction.character_ratio = parents.character_ratio or direction.character_ratio
    return direction


def _resume(folder: RunFolder, given: Settings) -> Config:
    """Checks that the config and the data are still the run's, and restores the files that can be made again."""
    manifest = folder.manifest()
    saved = saved_config(folder.config(may_lack_keys=True), manifest.fixed_settings)
    config = resumed_config(given, saved, manifest.given_keys)
    fingerprints = corpus_fingerprints(config.data)
    for split in manifest.fingerprints | fingerprints:
        # A run needs its teacher no more once it has started.
        if split != "teacher" and fingerprints.get(split) != manifest.fingerprints.get(split):
            raise UserError(
                f"the data in `data.{split}` has changed since the checkpoint in {folder.path}. Put it back to "
                "resume, fine-tune in another output_dir with training.init_from, or discard the run with --restart."
            )
    if not folder.prepared.is_whole() or folder.prepared.key() != manifest.prepared_key:
        _prepare_again(folder, config, manifest)
    warn_of_unused_background(given, saved, config, folder.prepared.profile())
    folder.take_from_prepared()
    folder.keep_users_config()
    folder.write_config(applicable_settings(config))
    write_upgrade(folder, config)
    return config


def _prepare_again(folder: RunFolder, config: Config, manifest: Manifest) -> None:
    """Makes the prepared data from the corpus and from what the run itself has learnt and kept."""
    directions = {each.languages: each for each in folder.directions(config)}
    kept = Inherited(
        folder.tokenizers(config),
        may_grow=False,
        statistics={key: load_statistics(folder, each) for key, each in directions.items() if config.text.protect},
        memories={key: load_memory(folder, each) for key, each in directions.items() if config.training.init_from},
        pairs={key: pairs for key, each in directions.items() if (pairs := kept_parent_pairs(folder, each))},
        is_from_same_run=True,
    )
    with folder.prepared.staging() as staged:
        with open_corpus(config.data, staged.path, config.text.normalize, kept.pairs) as corpus:
            learn_terms = cache(Terms.learn)
            if config.data.teacher:
                teacher = Teacher(folder, manifest.fingerprints["teacher"], may_have_changed=True)
                corpus.add_distilled(teacher.pairs(corpus, "auto", learn_terms))
            profile = profile_of(corpus)
            contents = prepare(corpus, config, kept, staged.path, learn_terms)
        staged.write_summary(contents, profile, manifest.prepared_key)
        folder.prepared.replace_with(staged, config.data)
    log.info("The prepared data was missing or damaged, and has been made again.")

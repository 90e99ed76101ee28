"""Implements `nmt inspect`."""

import json
from typing import Any

from nmt.cli import options


def inspect(
    config: options.ConfigFile,
    overrides: options.Overrides = None,
    as_json: options.Json = False,
    encoding: options.Encoding = None,
) -> None:
    """Shows what would be read for training, and what would be dropped."""
    from nmt.config.loading import load_settings
    from nmt.corpus.directions import Directions
    from nmt.corpus.inspection import inspect_corpus
    from nmt.folder.warm_start import WarmStart
    from nmt.text.files import user_path
    from nmt.training.parent_pairs import inherited_pairs

    given = load_settings(config, options.config_overrides(overrides, encoding))
    # A config may name a parent model or a tokenizer that is not trained yet. Its data can still be inspected.
    absent = [key for key in ("training.init_from", "tokenizer.path") if not user_path(given.get(key, ".")).exists()]
    if "training.init_from" in absent:
        absent.append("training.rehearsal")
    origin = WarmStart({key: value for key, value in given.items() if key not in absent})
    draft = origin.config_for()
    report = inspect_corpus(draft.data, draft.text.normalize, inherited_pairs(origin))
    if as_json:
        print(json.dumps(report, ensure_ascii=False))
        return
    first, *other_directions = set(map(Directions(draft.data).of, draft.data.train))
    side_names = ("source", "target") if other_directions else first
    for split, stats in report.items():
        _print_split(split, stats, side_names, report["train"]["keys_that_drop"])
    if background := report["train"].get("background"):
        _print_background(background)


def _print_background(stats: dict[str, Any]) -> None:
    from nmt.log import printable

    print(f"\nbackground: {stats['pairs']:,} distinct pairs that your own corpus lacks")
    for corpus in stats["corpora"]:
        print(f"  {printable(corpus['name'])}, {corpus['source_lang']} to {corpus['target_lang']}: {corpus['pairs']:,}")
    unseen, covered = stats["unseen_words"], stats["covered_words"]
    print(f"  source words of valid and test that are not in train: {unseen:,}")
    if unseen:
        print(f"  of those, the background covers: {covered:,} ({covered / unseen:.0%})")


def _print_split(split: str, stats: dict[str, Any], languages: tuple[str, str], keys: dict[str, str]) -> None:
    """Prints one split's statistics. `keys` has the config key that would drop each kind of pair."""
    from nmt.log import printable

    print(
        f"\n{split}: {stats['pairs']:,} pairs, {stats['duplicates']:,} of them duplicates "
        f"and {stats['copies']:,} untranslated copies"
    )
    if split == "train" and stats["duplicates"]:
        print(f"  `{keys['duplicates']}: true` drops the duplicates")
    if split == "train" and stats["copies"]:
        print(f"  `{keys['copies']}: true` drops the copies, though in software many are right")
    for reason, count in stats["dropped"].items():
        print(f"  dropped as {reason}: {count:,}, such as line {printable(', '.join(stats['dropped_lines'][reason]))}")
    for language, count in stats.get("monolingual", {}).items():
        print(f"  monolingual {language} lines to back-translate: {count:,}")
    for language, count in stats.get("for_teacher", {}).items():
        print(f"  monolingual {language} lines for the teacher to translate: {count:,}")
    for other in ("train", "valid"):
        if f"also_in_{other}" in stats:
            print(f"  sources also in {other}: {stats[f'also_in_{other}']:,}")
    if stats.get("also_in_train"):
        print(f"  `{keys['also_in_train']}: true` drops those from training")
    for language, lengths in zip(languages, stats["lengths"].values(), strict=True):
        print(f"  {language} words: " + ", ".join(f"{name} {length}" for name, length in lengths.items()))
    for pair in stats["examples"]:
        print(f"  - {languages[0]}: {pair[0]}\n    {languages[1]}: {pair[1]}")

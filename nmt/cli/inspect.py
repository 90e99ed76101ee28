import json
from typing import Any

from nmt.cli import options


def inspect(
    config: options.ConfigFile,
    overrides: options.Overrides = None,
    as_json: options.Json = False,
    encoding: options.Encoding = None,
) -> None:
    """Show what would be read for training, and what would be dropped."""
    from nmt.config.loading import load_settings
    from nmt.corpus.directions import Directions
    from nmt.corpus.inspection import inspect_corpus
    from nmt.folder.warm_start import WarmStart
    from nmt.text.files import user_path
    from nmt.training.parent_pairs import inherited_pairs

    given = load_settings(config, options.config_overrides(overrides, encoding))
    to_come = [key for key in ("training.init_from", "tokenizer.path") if not user_path(given.get(key, ".")).exists()]
    if "training.init_from" in to_come:
        to_come.append("training.rehearsal")
    origin = WarmStart({key: value for key, value in given.items() if key not in to_come})
    draft = origin.config_for()
    report = inspect_corpus(draft.data, draft.text.normalize, inherited_pairs(origin))
    if as_json:
        print(json.dumps(report, ensure_ascii=False))
        return
    first, *others = set(map(Directions(draft.data).of, draft.data.train))
    for split, facts in report.items():
        _print_split(split, facts, ("source", "target") if others else first, report["train"]["keys_that_drop"])


def _print_split(split: str, facts: dict[str, Any], languages: tuple[str, str], keys: dict[str, str]) -> None:
    from nmt.log import printable

    print(
        f"\n{split}: {facts['pairs']:,} pairs, {facts['duplicates']:,} of them duplicates "
        f"and {facts['copies']:,} untranslated copies"
    )
    for count in ("duplicates", "copies") if split == "train" else ():
        if facts[count]:
            print(
                f"  `{keys[count]}: true` drops the {count}"
                + ", though in software many are right" * (count == "copies")
            )
    for reason, count in facts["dropped"].items():
        print(f"  dropped as {reason}: {count:,}, such as line {printable(', '.join(facts['dropped_lines'][reason]))}")
    for language, count in facts.get("monolingual", {}).items():
        print(f"  monolingual {language} lines to back-translate: {count:,}")
    for other in ("train", "valid"):
        if f"also_in_{other}" in facts:
            print(f"  sources also in {other}: {facts[f'also_in_{other}']:,}")
    if facts.get("also_in_train"):
        print(f"  `{keys['also_in_train']}: true` drops those from training")
    for language, lengths in zip(languages, facts["lengths"].values(), strict=True):
        print(f"  {language} words: " + ", ".join(f"{name} {length}" for name, length in lengths.items()))
    for pair in facts["examples"]:
        print(f"  - {languages[0]}: {pair[0]}\n    {languages[1]}: {pair[1]}")

"""Implements `nmt init`."""

import glob
import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from nmt.cli import options
from nmt.cli.options import file, folder, language
from nmt.errors import UserError

_MANY_CATALOGUES = 10


def init(
    path: Annotated[Path, Argument(metavar="[PATH]", help="Names the config to write.")] = Path("config.yaml"),
    train: Annotated[
        list[Path] | None,
        Option(metavar="FILE...", help="Names files or folders with both sides: tables, JSON, TMX, XLIFF, PO or more."),
    ] = None,
    source: Annotated[Path | None, file(help="Names the source side of two aligned files.")] = None,
    target: Annotated[Path | None, file(help="Names the target side of two aligned files.")] = None,
    source_lang: Annotated[str | None, language(help="Gives a code such as en, if --source's name has none.")] = None,
    target_lang: Annotated[str | None, language(help="Gives a code such as de, if --target's name has none.")] = None,
    columns: Annotated[
        str | None, Option(metavar="S,T", help="Picks the source and target columns of --train, as in 2,1.")
    ] = None,
    encoding: options.Encoding = None,
    background: Annotated[
        list[Path] | None,
        Option(metavar="FILE...", help="Names other people's pairs to learn from too: files, folders, or opus:NAME."),
    ] = None,
    parent: Annotated[
        Path | None, folder("--from", help="Fine-tunes this model. It also gives the languages, if nothing else does.")
    ] = None,
) -> None:
    """Writes a config for your files, or for the built-in synthetic corpus if you name none."""
    from nmt.atomic import write_whole
    from nmt.cli.overwriting import check_place
    from nmt.config.loading import validate
    from nmt.config.template import starter_config
    from nmt.corpus.entries import is_memory
    from nmt.corpus.profile import profile_of
    from nmt.corpus.splits import open_corpus
    from nmt.folder.warm_start import WarmStart
    from nmt.languages import language_of_file
    from nmt.log import log
    from nmt.text.files import user_path
    from nmt.training.parent_pairs import inherited_pairs

    train = train or []
    if path.is_dir():
        path /= "config.yaml"
    check_place(path)
    if path.exists() or path.resolve().exists():
        raise UserError(f"{path} already exists. Name another file: nmt init PATH ...")
    if bool(source) != bool(target) or (train and source):
        raise UserError("give --train FILE, or --source FILE and --target FILE.")
    if columns and not train:
        raise UserError("--columns applies to --train files only.")
    if (parent or background) and not (source or train):
        flag = "--from" if parent else "--background"
        raise UserError(f"{flag} needs your own pairs too: give --train FILE, or --source FILE and --target FILE.")
    data: dict[str, Any]
    if source or train:
        source_lang, target_lang = source_lang or language_of_file(source), target_lang or language_of_file(target)
        if parent and not (source_lang and target_lang):
            source_lang, target_lang = options.pick_direction(parent, source_lang, target_lang).languages
        if not (source_lang and target_lang):
            raise UserError("name the languages with --source-lang and --target-lang, such as en and de.")
        entries = [_entry(corpus, columns) for corpus in train]
        data = {"train": entries or {"source": str(source), "target": str(target)}}
        data["background"] = [_entry(corpus) for corpus in _with_patterns(background or [])] or None
        run_name = f"{user_path(parent).resolve().name}-tuned" if parent else f"{source_lang}-{target_lang}"
    else:
        source_lang = source_lang or ("de" if target_lang == "en" else "en")
        target_lang = target_lang or ("en" if source_lang == "de" else "de")
        splits = {"train": "train", "valid": "val", "test": "test"}
        data = {key: {"corpus": "synthetic", "split": split} for key, split in splits.items()}
        run_name = "synthetic"
    data = {"source_lang": source_lang, "target_lang": target_lang, **data, "encoding": encoding}
    training = {"init_from": str(parent)} if parent else None
    given = validate({"output_dir": f"runs/{run_name}", "data": data, "training": training}, "nmt init")
    origin = WarmStart(given)
    draft = origin.config_for()
    is_from_memories = any(is_memory(entry, draft.data) for entry in draft.data.train)
    with open_corpus(draft.data, None, draft.text.normalize, inherited_pairs(origin)) as corpus:
        profile = profile_of(corpus)
    if is_from_memories:
        given["data.memory"] = True
    write_whole(path, starter_config(given, WarmStart(given).config_for(profile), profile))
    log.info(f"Wrote {path}. Next: nmt train --config {shlex.quote(str(path))}")


def _entry(corpus: Path, columns: str | None = None) -> dict[str, Any]:
    """Returns the config's entry for a file, for `opus:NAME` or for `opus:NAME:VERSION`."""
    kind, colon, release = str(corpus).partition(":")
    if colon and kind.lower() == "opus" and not corpus.exists():
        name, _, version = release.partition(":")
        return {"corpus": "opus", "name": name, "version": version or None}
    return {"path": str(corpus), "columns": columns.split(",") if columns else None}


def _with_patterns(files: list[Path]) -> list[Path]:
    """Turns all of a folder's catalogues back into the pattern that the shell expanded, which is one entry."""
    from nmt.corpus.others_catalogues import is_catalogue

    def pattern_of(path: Path) -> Path:
        return Path(glob.escape(str(path.parent)), f"*{path.suffix}")

    whole = set()
    for pattern in {pattern_of(path) for path in files if is_catalogue(path)}:
        matches = set(map(Path, glob.glob(str(pattern))))  # noqa: PTH207
        if len(matches) >= _MANY_CATALOGUES and matches <= set(files):
            whole.add(pattern)
    return list(dict.fromkeys(pattern_of(path) if pattern_of(path) in whole else path for path in files))

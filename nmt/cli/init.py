"""Implements `nmt init`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from nmt.cli import options
from nmt.cli.options import file, language
from nmt.errors import UserError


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
) -> None:
    """Writes a config for your files, or for the built-in synthetic corpus if you name none."""
    from nmt.atomic import write_whole
    from nmt.cli.overwriting import check_place
    from nmt.config.loading import validate
    from nmt.config.resolving import resolve
    from nmt.config.template import starter_config
    from nmt.corpus.entries import is_memory
    from nmt.corpus.profile import profile_of
    from nmt.corpus.splits import open_corpus
    from nmt.languages import language_of_file
    from nmt.log import log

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
    data: dict[str, Any]
    if source or train:
        source_lang, target_lang = source_lang or language_of_file(source), target_lang or language_of_file(target)
        if not (source_lang and target_lang):
            raise UserError("name the languages with --source-lang and --target-lang, such as en and de.")
        entries = [{"path": str(corpus), "columns": columns.split(",")} if columns else str(corpus) for corpus in train]
        data = {"train": entries or {"source": str(source), "target": str(target)}}
        run_name = f"{source_lang}-{target_lang}"
    else:
        source_lang = source_lang or ("de" if target_lang == "en" else "en")
        target_lang = target_lang or ("en" if source_lang == "de" else "de")
        splits = {"train": "train", "valid": "val", "test": "test"}
        data = {key: {"corpus": "synthetic", "split": split} for key, split in splits.items()}
        run_name = "synthetic"
    data = {"source_lang": source_lang, "target_lang": target_lang, **data, "encoding": encoding}
    given = validate({"output_dir": f"runs/{run_name}", "data": data}, "nmt init")
    data_config = resolve(given).data
    if any(is_memory(entry, data_config) for entry in data_config.train):
        given["data.memory"] = True
    with open_corpus(data_config) as corpus:
        write_whole(path, starter_config(given, profile_of(corpus)))
    log.info(f"Wrote {path}. Next: nmt train --config {shlex.quote(str(path))}")

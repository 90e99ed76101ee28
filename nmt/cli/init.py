import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from nmt.cli import options
from nmt.errors import UserError


def init(
    path: Annotated[Path, Argument(metavar="[PATH]", help="The config to write.")] = Path("config.yaml"),
    train: Annotated[
        list[Path] | None,
        Option(metavar="FILE...", help="Files or folders with both sides: tables, JSON, TMX, XLIFF, PO and more."),
    ] = None,
    source: Annotated[Path | None, Option(metavar="FILE", help="The source side of two aligned files.")] = None,
    target: Annotated[Path | None, Option(metavar="FILE", help="The target side.")] = None,
    source_lang: Annotated[str | None, Option(metavar="L", help="Such as en. Default: from --source's name.")] = None,
    target_lang: Annotated[str | None, Option(metavar="L", help="Such as de. Default: from --target's name.")] = None,
    columns: Annotated[
        str | None, Option(metavar="S,T", help="The source and target columns of --train, such as 2,1.")
    ] = None,
    encoding: options.Encoding = None,
) -> None:
    """Write a config for your files, or with none for the built-in synthetic corpus."""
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

    path, train = path / "config.yaml" if path.is_dir() else path, train or []
    check_place(path)
    if path.exists() or path.resolve().exists():
        raise UserError(f"{path} already exists. Name another file: nmt init PATH ...")
    if bool(source) != bool(target) or (train and source):
        raise UserError("give --train FILE, or --source FILE and --target FILE.")
    if columns and not train:
        raise UserError("--columns applies to --train files only.")
    data: dict[str, Any]
    if source or train:
        data = {
            "source_lang": source_lang or language_of_file(source),
            "target_lang": target_lang or language_of_file(target),
        }
        if not all(data.values()):
            raise UserError("name the languages with --source-lang and --target-lang, such as en and de.")
        entries = [{"path": str(file), "columns": columns.split(",")} if columns else str(file) for file in train]
        data["train"] = entries or {"source": str(source), "target": str(target)}
    else:
        source_lang = source_lang or ("de" if target_lang == "en" else "en")
        data = {
            "source_lang": source_lang,
            "target_lang": target_lang or ("en" if source_lang == "de" else "de"),
        }
        splits = {"train": "train", "valid": "val", "test": "test"}
        data |= {key: {"corpus": "synthetic", "split": split} for key, split in splits.items()}
    name = f"{data['source_lang']}-{data['target_lang']}" if source or train else "synthetic"
    given = validate({"output_dir": f"runs/{name}", "data": data | {"encoding": encoding}}, "nmt init")
    checked = resolve(given).data
    if any(is_memory(entry, checked) for entry in checked.train):
        given["data.memory"] = True
    with open_corpus(checked) as corpus:
        write_whole(path, starter_config(given, profile_of(corpus)))
    log.info(f"Wrote {path}. Next: nmt train --config {shlex.quote(str(path))}")

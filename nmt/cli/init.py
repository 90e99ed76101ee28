import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from nmt.cli import options
from nmt.errors import UserError


def init(
    paths: Annotated[
        list[Path] | None, Argument(metavar="[PATH]", help="The config to write. Default: config.yaml.")
    ] = None,
    train: Annotated[
        list[Path] | None, Option(metavar="FILE...", help="Files with both sides: TSV, CSV, JSON Lines, TMX.")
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
    from nmt.config.defaults import resolve
    from nmt.config.loading import validate
    from nmt.config.template import starter_config
    from nmt.data.survey import surveyed
    from nmt.log import log

    path, train = _sort_arguments(paths or [], train or [])
    if path.exists():
        raise UserError(f"{path} already exists. Name another file: nmt init PATH ...")
    if bool(source) != bool(target) or (train and source):
        raise UserError("give --train FILE, or --source FILE and --target FILE.")
    if columns and not train:
        raise UserError("--columns applies to --train files only.")
    data: dict[str, Any]
    if source or train:
        data = {
            "source_lang": source_lang or _language_in(source),
            "target_lang": target_lang or _language_in(target),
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
    with surveyed(resolve(given).data) as survey:
        write_whole(path, starter_config(given, survey.workload))
    log.info(f"Wrote {path}. Next: nmt train --config {shlex.quote(str(path))}")


def _sort_arguments(paths: list[Path], train: list[Path]) -> tuple[Path, list[Path]]:
    """In `--train a.tsv b.tsv`, the parser takes the second file for an argument."""
    corpora = [path for path in paths if train and path.suffix.lower() not in (".yaml", ".yml") and path.exists()]
    configs = [path for path in paths if path not in corpora]
    if len(configs) > 1:
        raise UserError(
            f"expected one config to write, and files that exist after --train; got {', '.join(map(str, configs))}."
        )
    path = configs[0] if configs else Path()
    return path / "config.yaml" if path.is_dir() else path, train + corpora


def _language_in(file: Path | None) -> str | None:
    """`de` for train.de or train.de.gz."""
    from nmt.languages import names

    codes = [suffix[1:] for suffix in file.suffixes] if file else []
    return next((code for code in reversed(codes) if len(code) == 2 and names(code, ())), None)

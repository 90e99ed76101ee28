"""Implements `nmt eval`, which scores either files of translations or a model."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from nmt.cli import options
from nmt.cli.options import file, folder, language, name
from nmt.errors import UserError


def evaluate(
    models: Annotated[list[Path] | None, folder("--model", help="Scores a model, by default on its test set.")] = None,
    source: Annotated[Path | None, file(help="Gives the text for the model to translate.")] = None,
    references: options.References = None,
    hypotheses: Annotated[
        list[Path] | None, file("--hypothesis", help="Scores translations. Later files are tested against the first.")
    ] = None,
    metrics: Annotated[list[str] | None, name("--metric", help="Adds chrf++, ter or exact. It may repeat.")] = None,
    by_length: Annotated[bool, Option("--by-length", help="Adds the scores of short and of long sentences.")] = False,
    worst: Annotated[
        int, Option(min=0, metavar="N", show_default=False, help="Adds the N lines with the lowest chrF.")
    ] = 0,
    source_lang: options.SourceLang = None,
    target_lang: Annotated[str | None, language(help="Names the references' language, by default the model's.")] = None,
    as_json: options.Json = False,
    beam: options.Beam = None,
    length_penalty: options.LengthPenalty = None,
    split: options.Split = None,
    glossary: options.Glossary = None,
    memories: options.Memories = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    plugins: options.Plugins = None,
    encoding: options.Encoding = None,
) -> None:
    """Scores a model or files of translations with BLEU, chrF and more."""
    from nmt.cli.comparing import as_json_text, as_plain_text
    from nmt.cli.reading import read_columns
    from nmt.metrics.by_length import scores_by_length
    from nmt.metrics.lines import WorstLines
    from nmt.metrics.scorer import TITLES, Scorer

    references, metrics = references or [], [metric.lower() for metric in metrics or []]
    for metric in metrics:
        if metric not in TITLES:
            raise UserError(f"unknown metric {metric!r}. Use chrf++, ter or exact; BLEU and chrF are always given.")
    if bool(models) == bool(hypotheses):
        raise UserError("give either --model DIR, or --hypothesis FILE with --reference FILE.")

    if hypotheses:
        if not references:
            raise UserError("--hypothesis needs --reference FILE.")
        has_model_options = any(
            (source and not (by_length or worst), source_lang, split, glossary, memories, beam, plugins)
        )
        if has_model_options or length_penalty is not None or {device, precision} != {"auto"}:
            raise UserError(
                "--source, --source-lang, --beam, --length-penalty, --split, --glossary, --memory, --device, "
                "--precision and --plugin need --model. "
                "With --hypothesis, --source serves --by-length and --worst only."
            )
        columns = read_columns(source, hypotheses, references, ("", target_lang or ""), encoding)
        sources = columns.pop(0) if source else None
        systems, scorer = columns[: len(hypotheses)], Scorer(columns[len(hypotheses) :], target_lang, metrics)
        tables = [scores_by_length(scorer, system, sources) for system in systems] if by_length else []
        lists = [WorstLines.of_texts(scorer, sources, system, worst) for system in systems] if worst else []
        extras = tables, lists
        print(as_json_text(scorer, systems, extras) if as_json else as_plain_text(scorer, systems, extras, hypotheses))
        return

    from nmt.folder.manifest import matching, pick
    from nmt.folder.run import RunFolder
    from nmt.translator.evaluation import best_translations, score_test_sets, with_baselines

    assert models
    if bool(source) != bool(references):
        raise UserError("give --source and --reference together, or neither for the run's own test set.")
    run = RunFolder(models[0])
    config = run.config()
    metrics += config.training.further_metrics
    offered = matching(run.directions(config), None, None)
    # If the model has one direction, --target-lang only names the references' language.
    asked = source_lang, target_lang if len(offered) > 1 else None
    directions = matching(offered, *asked)
    if source or glossary or memories or not directions:  # The user's files are for one direction.
        directions = [pick(offered, *asked, run.path)]
    options.load_plugins(plugins)
    load = partial(options.load_translator, split=split, glossary=glossary, memory=memories or (), encoding=encoding)
    translators = [load(models, device, precision, direction.languages) for direction in directions]
    translate = partial(best_translations, beam_size=beam, length_penalty=length_penalty)
    if source:
        translator = translators[0].without_held_out()
        sources, *reference_lines = read_columns(source, [], references, translator.direction.languages, encoding)
        scorer = Scorer(reference_lines, target_lang or translator.target_lang, metrics)
        scores = with_baselines(scorer, sources, translate(translator, sources), run, translator, by_length)
    else:
        scores = score_test_sets(run, translators, metrics, translate, target_lang, by_length)
    if not worst:
        print(json.dumps(scores.as_json()) if as_json else scores)
        return
    lines = WorstLines.of(scores.lines, worst)
    print(json.dumps(scores.as_json() | lines.as_json()) if as_json else f"{scores}\n\n{lines}")

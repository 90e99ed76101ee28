import json
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from nmt.cli import options
from nmt.errors import UserError


def evaluate(
    models: Annotated[
        list[Path] | None,
        Option("--model", metavar="DIR", help="A model. Alone, it is scored on its run's test set."),
    ] = None,
    source: Annotated[Path | None, Option(metavar="FILE", help="The text for the model to translate.")] = None,
    references: options.References = None,
    hypotheses: Annotated[
        list[Path] | None,
        Option("--hypothesis", metavar="FILE", help="Translations. Later ones are tested against the first."),
    ] = None,
    metrics: Annotated[
        list[str] | None, Option("--metric", metavar="NAME", help="Adds chrf++, ter or exact. Repeat it for several.")
    ] = None,
    by_length: Annotated[bool, Option("--by-length", help="Adds the scores of short and of long sentences.")] = False,
    source_lang: options.SourceLang = None,
    target_lang: Annotated[
        str | None, Option(metavar="L", help="The references' language. Default: the model's.")
    ] = None,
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
    """Score a model or files of translations with BLEU, chrF and more."""
    from nmt.cli.comparing import compared, compared_as_json
    from nmt.cli.reading import read_columns
    from nmt.metrics.by_length import scores_by_length
    from nmt.metrics.scorer import TITLES, Scorer

    references, others = references or [], [name.lower() for name in metrics or []]
    for name in others:
        if name not in TITLES:
            raise UserError(f"unknown metric {name!r}. Use chrf++, ter or exact; BLEU and chrF are always given.")
    if bool(models) == bool(hypotheses):
        raise UserError("give either --model DIR, or --hypothesis FILE with --reference FILE.")
    if hypotheses:
        if not references:
            raise UserError("--hypothesis needs --reference FILE.")
        stages = source and not by_length, source_lang, split, glossary, memories
        if any((*stages, beam, plugins, length_penalty is not None, {device, precision} != {"auto"})):
            raise UserError(
                "--source, --source-lang, --beam, --length-penalty, --split, --glossary, --memory, --device, "
                "--precision and --plugin need --model. With --hypothesis, --source serves --by-length only."
            )
        columns = read_columns(source, hypotheses, references, ("", target_lang or ""), encoding)
        sources = columns.pop(0) if source else None
        systems, scorer = columns[: len(hypotheses)], Scorer(columns[len(hypotheses) :], target_lang, others)
        tables = [scores_by_length(scorer, each, sources) for each in systems] if by_length else []
        print(compared_as_json(scorer, systems, tables) if as_json else compared(scorer, systems, tables, hypotheses))
        return

    from nmt.folder.manifest import matching, pick
    from nmt.folder.run import RunFolder
    from nmt.translator import Translator
    from nmt.translator.evaluation import score_test_sets, with_baselines

    assert models
    if bool(source) != bool(references):
        raise UserError("give --source and --reference together, or neither for the run's own test set.")
    folder = RunFolder(models[0])
    config = folder.config()
    offered, others = matching(folder.directions(config), None, None), others + config.training.further_metrics
    asked = source_lang, target_lang if len(offered) > 1 else None  # with one direction it names only the references'
    directions = (not (source or glossary or memories) and matching(offered, *asked)) or [
        pick(offered, *asked, folder.path)
    ]
    load = partial(options.load_translator, split=split, glossary=glossary, memory=memories or (), encoding=encoding)
    options.load_plugins(plugins)
    translators = [
        load(models, device, precision, None, source_lang=each.source_lang, target_lang=each.target_lang)
        for each in directions
    ]
    translate = partial(Translator.translate, beam_size=beam, length_penalty=length_penalty)
    if source:
        sources, *reference_lines = read_columns(source, [], references, directions[0].languages, encoding)
        scorer = Scorer(reference_lines, target_lang or directions[0].target_lang, others)
        translator = translators[0].without_held_out()
        found = with_baselines(scorer, sources, translate(translator, sources), folder, translator, by_length)
    else:
        found = score_test_sets(folder, translators, others, translate, target_lang, by_length)
    print(json.dumps(found.as_json()) if as_json else found)

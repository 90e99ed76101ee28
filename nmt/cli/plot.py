"""Implements `nmt plot attention`, `nmt plot length` and `nmt plot training`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nmt.cli import options
from nmt.cli.options import file, folder, name
from nmt.errors import UserError

Picture = Annotated[Path, file(help="Writes the picture to this .png, .svg or .pdf file.")]


def attention(
    model: Annotated[Path, folder(help="Names the model folder.")],
    text: Annotated[str, Argument(metavar="TEXT", help="Gives the sentence to translate.")],
    output: Picture,
    target: Annotated[str | None, Option(metavar="TEXT", help="Draws this translation, not the model's own.")] = None,
    heads: Annotated[bool, Option("--heads", help="Draws one panel per head, in place of their mean.")] = False,
    beam: options.Beam = None,
    source_lang: options.SourceLang = None,
    target_lang: options.TargetLang = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    plugins: options.Plugins = None,
) -> None:
    """Draws where the model looks while it writes its own translation of a sentence, or a given one."""
    from nmt.cli.overwriting import check_output
    from nmt.plots.attention import draw_attention
    from nmt.plots.figure import picture_format, save_figure

    picture_format(output)
    check_output(output, {}, [model], plugins)
    if not text.strip() or (target is not None and not target.strip()):
        raise UserError(f"{'--target' if text.strip() else 'TEXT'} is blank. Give a sentence.")
    if target and beam is not None:
        raise UserError("--target needs no search. Leave out --beam.")
    options.load_plugins(plugins)
    translator = options.load_translator([model], device, precision, (source_lang, target_lang))
    translation = target or translator.translate_nbest([text], 1, beam_size=beam)[0][0]
    (attention_map,) = translator.attention_maps([text], [translation])
    if not attention_map.target_pieces:
        raise UserError(
            "TEXT was copied or found in the memory, so the network did not look at it. "
            "Give another sentence, or --target."
        )
    save_figure(draw_attention(attention_map, translator.source_lang, translator.target_lang, heads), output)
    print(translation if isinstance(translation, str) else translation.text)


def length(
    models: Annotated[list[Path], Argument(metavar="DIR...", help="Names the model folders. Each gets a line.")],
    output: Picture,
    source: Annotated[Path | None, file(help="Translates this file, in place of the first run's test set.")] = None,
    references: options.References = None,
    metric: Annotated[str, name(help="Draws this score: bleu, chrf, chrf++, ter or exact.")] = "bleu",
    labels: Annotated[
        list[str] | None, Option("--label", metavar="TEXT", help="Names a model's line. Give one for each, or none.")
    ] = None,
    beam: options.Beam = None,
    length_penalty: options.LengthPenalty = None,
    split: options.Split = None,
    source_lang: options.SourceLang = None,
    target_lang: options.TargetLang = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    plugins: options.Plugins = None,
    encoding: options.Encoding = None,
) -> None:
    """Draws the score against the source's length, for one or several models on the same sentences."""
    from nmt.cli.overwriting import check_output
    from nmt.cli.reading import read_columns
    from nmt.folder.run import RunFolder
    from nmt.metrics.by_length import scores_by_length
    from nmt.metrics.scorer import TITLES, Scorer
    from nmt.plots.figure import picture_format, save_figure
    from nmt.plots.length import draw_by_length

    picture_format(output)
    check_output(output, {"--source": [source], "--reference": references or ()}, models, plugins)
    if (metric := metric.lower()) not in TITLES:
        raise UserError(f"unknown metric {metric!r}. Use {', '.join(TITLES)}.")
    if labels and len(labels) != len(models):
        raise UserError(f"there are {len(models)} models but {len(labels)} labels. Give --label once for each.")
    if bool(source) != bool(references):
        raise UserError("give --source and --reference together, or neither for the first run's test set.")
    direction = options.pick_direction(models[0], source_lang, target_lang)
    if source and references:
        sources, *reference_lines = read_columns(source, [], references, direction.languages, encoding)
    else:
        sources, *reference_lines = RunFolder(models[0]).prepared.held_out("test", direction)
    options.load_plugins(plugins)
    load = partial(options.load_translator, split=split)
    translators = [load([model], device, precision, direction.languages) for model in models]
    scorer, tables = Scorer(reference_lines, direction.target_lang, [metric]), []
    for translator in translators:
        translations = translator.without_held_out().translate(sources, beam_size=beam, length_penalty=length_penalty)
        tables.append(scores_by_length(scorer, translations, sources))
    save_figure(draw_by_length(labels or list(map(str, models)), tables, metric), output)


def training(runs: Annotated[list[Path], Argument(metavar="DIR...", help="Names the runs.")], output: Picture) -> None:
    """Draws the loss and the validation score of one or several runs."""
    from nmt.cli.overwriting import check_output
    from nmt.plots.figure import picture_format, save_figure
    from nmt.plots.training import draw_training

    picture_format(output)
    check_output(output, {}, runs)
    save_figure(draw_training(runs), output)

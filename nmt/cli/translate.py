import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from nmt.cli import options
from nmt.cli.flags import Flags
from nmt.cli.options import Format
from nmt.errors import UserError

if TYPE_CHECKING:
    from nmt.text.files import TextFile
    from nmt.translator import Translation

_BATCHES_SORTED_TOGETHER = 16
_DOCUMENT_TEXTS_AT_A_TIME = 1024
_CHARACTERS_AT_A_TIME, _MAPPED_CHARACTERS_AT_A_TIME = 1 << 21, 1 << 15


def translate(
    models: options.Models,
    texts: Annotated[
        list[str] | None, Argument(metavar="[TEXT]...", help="Default: --input, or standard input.")
    ] = None,
    input_file: Annotated[
        Path | None, Option("--input", metavar="FILE", help="Lines, a corpus, or a PO, XLIFF, HTML or SRT document.")
    ] = None,
    as_lines: Annotated[bool, Option("--lines", help="Reads any input as plain lines, whatever its looks.")] = False,
    output: Annotated[Path | None, Option(metavar="FILE", help="Default: standard output.")] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replaces --output even where its content would be lost.")
    ] = False,
    source_lang: options.SourceLang = None,
    target_lang: options.TargetLang = None,
    beam: options.Beam = None,
    nbest: Annotated[int, Option(metavar="N", help="Translations per line; as text, tabs separate them.")] = 1,
    length_penalty: options.LengthPenalty = None,
    sample: Annotated[bool, Option("--sample", help="Draws each translation at random from the model.")] = False,
    temperature: Annotated[
        float | None, Option(metavar="T", help="With --sample: below 1 is safer, above 1 more varied. Default: 1.")
    ] = None,
    top_k: Annotated[int | None, Option(metavar="N", help="With --sample: draws from the N likeliest pieces.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="With --sample: the same seed gives the same draws.")] = None,
    batch_size: Annotated[int, Option(metavar="N", help="Sentences decoded together.")] = 256,
    output_format: Annotated[
        Format, Option("--format", help="jsonl adds scores, confidence and warnings.")
    ] = Format.text,
    pieces: Annotated[bool, Option("--pieces", help="jsonl: adds each translation's pieces.")] = False,
    attention: Annotated[bool, Option("--attention", help="jsonl: adds both sides' pieces and the weights.")] = False,
    alignment: Annotated[bool, Option("--alignment", help="jsonl: adds word alignments.")] = False,
    split: options.Split = None,
    glossary: options.Glossary = None,
    memories: options.Memories = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    plugins: options.Plugins = None,
    encoding: options.Encoding = None,
) -> None:
    """Translate text, one output line for each input line, or a document."""
    from nmt.cli import overwriting, source
    from nmt.cli.output import check_format, writing
    from nmt.cli.rows import json_rows, text_row
    from nmt.log import log, progress_bar
    from nmt.text.chunking import chunks_of_lines
    from nmt.text.formats import DOCUMENT_FORMATS
    from nmt.translator import Sampling
    from nmt.translator.forcing import TooLong

    if (pieces or attention or alignment) and output_format != Format.jsonl:
        raise UserError("--pieces, --attention and --alignment need --format jsonl.")
    if not sample and (temperature, top_k, seed) != (None, None, None):
        raise UserError("--temperature, --top-k and --seed need --sample.")
    sampling = Sampling(1.0 if temperature is None else temperature, top_k, seed) if sample else None
    if texts and (input_file or as_lines):
        raise UserError("give TEXT or --input, not both." if input_file else "--lines applies to --input only.")
    if overwrite and not output:
        raise UserError("--overwrite needs --output.")
    if output:
        check_format(output)
        overwriting.check_place(output)
    languages = options.languages_of(models[0], source_lang, target_lang)
    file, kind = source.input_file(input_file, encoding, as_lines, languages)
    if kind in DOCUMENT_FORMATS and (nbest != 1 or output_format != Format.text):
        raise UserError(f"{file} is a document ({kind}), which has no place for --nbest or --format. Leave them out.")
    guarded = None if overwrite else output
    if guarded:
        reads: overwriting.Reads = {"--glossary": [glossary], "--memory": memories or ()}
        result = kind if kind in DOCUMENT_FORMATS else None if as_lines else output_format.value
        with overwriting.offering_overwrite():
            if not texts and not file:
                overwriting.check_not_standard_input(guarded)
            overwriting.check_translating(guarded, file, result, reads, models, plugins, languages, nbest > 1)

    is_typed = not texts and not file and sys.stdin.isatty()
    name = "TEXT" if texts else file or "standard input"
    groups: Iterator[list[str]] = iter(())
    if kind not in DOCUMENT_FORMATS:
        characters = _MAPPED_CHARACTERS_AT_A_TIME if attention or alignment else _CHARACTERS_AT_A_TIME
        lines = source.input_lines(texts, file, kind, languages, encoding)
        groups = chunks_of_lines(lines, max(1, batch_size) * _BATCHES_SORTED_TOGETHER, characters)
        if kind == "text" and not (texts or as_lines or is_typed or (file and file.path.is_file())):
            groups = source.only_prose(groups, name, languages)
        if is_typed:
            keys = "Ctrl-Z and Enter" if sys.platform == "win32" else "Ctrl-D"
            log.info(f"Type {languages[0]} text and press Enter. {keys} ends.")
        if guarded and overwriting.has_content(guarded):
            with overwriting.offering_overwrite():
                groups = overwriting.with_some_text(groups, guarded, name)

    stages = {"split": split, "glossary": glossary, "memory": memories or (), "encoding": encoding}
    translator = options.load_translator(
        models, device, precision, plugins, source_lang=source_lang, target_lang=target_lang, **stages
    )
    search = partial(
        translator.translate_nbest,
        nbest=nbest,
        beam_size=beam,
        length_penalty=length_penalty,
        batch_size=batch_size,
        sampling=sampling,
        confidence=output_format == Format.jsonl,
    )
    if file and kind in DOCUMENT_FORMATS:
        carried_over = overwriting.work_to_carry_over(guarded, file, kind) if guarded else set()
        content, flags = _translate_document(file, kind, languages, search)
        if guarded:
            with overwriting.offering_overwrite():
                overwriting.check_drafts(guarded, content, kind, carried_over)
        with writing(output) as sink:
            sink.write(content)
        log.info(str(flags))
        return

    flags = Flags("lines")
    with (
        writing(output) as sink,
        progress_bar("Translating", unit=" lines") if output and not is_typed else nullcontext() as bar,
    ):
        for burst in groups:
            found = search(burst)
            if output_format == Format.text:
                rows: Iterable[str] = (text_row(translations, nbest) for translations in found)
            else:
                rows = json_rows(translator, burst, found, pieces, attention, alignment)
            try:
                sink.writelines(f"{row}\n".encode() for row in rows)
            except TooLong as error:
                places = [place for place, translations in enumerate(found) for _ in translations]
                raise UserError(f"line {flags.total + places[error.index] + 1}: {error}") from None
            sink.flush()
            for best, *_ in found:
                flags.add(flags.total + 1, best.warnings)
            if bar is not None:
                bar.update(len(burst))
    log.info(f"{flags}. `--format jsonl` shows each line's warnings." if flags.flagged else str(flags))


def _translate_document(
    file: "TextFile",
    kind: str,
    languages: tuple[str, str],
    search: Callable[[list[str]], list[list["Translation"]]],
) -> tuple[bytes, Flags]:
    from nmt.documents.document import translate_document
    from nmt.log import progress_bar

    with progress_bar("Translating", total=0, unit=" texts") as bar:

        def translate(texts: list[str]) -> list["Translation"]:
            bar.total = bar.n + len(texts)
            bar.refresh()
            found: list[Translation] = []
            for start in range(0, len(texts), _DOCUMENT_TEXTS_AT_A_TIME):
                part = texts[start : start + _DOCUMENT_TEXTS_AT_A_TIME]
                found += (best for best, *_ in search(part))
                bar.update(len(part))
            return found

        content, warnings = translate_document(file, kind, languages, translate)
    flags = Flags("texts")
    for line, own in warnings:
        flags.add(line, own)
    return content, flags

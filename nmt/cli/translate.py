import os
import sys
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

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
    as_lines: Annotated[bool, Option("--lines", help="Reads --input as plain lines, whatever it looks like.")] = False,
    output: Annotated[Path | None, Option(metavar="FILE", help="Default: standard output.")] = None,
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
    from nmt.cli.output import writing
    from nmt.cli.rows import json_rows, text_row
    from nmt.log import log, progress_bar
    from nmt.text.bursts import bursts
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
    file, kind = _input_file(input_file, encoding, as_lines)
    if kind in DOCUMENT_FORMATS and (nbest != 1 or output_format != Format.text):
        raise UserError(f"{file} is a document ({kind}), which has no place for --nbest or --format. Leave them out.")
    stages = {"split": split, "glossary": glossary, "memory": memories or (), "encoding": encoding}
    translator = options.load_translator(
        models, device, precision, plugins, source_lang=source_lang, target_lang=target_lang, **stages
    )
    languages = translator.source_lang, translator.target_lang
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
        with writing(output) as sink:
            log.info(str(_translate_document(file, kind, languages, search, sink)))
        return

    is_typed = not texts and not file and sys.stdin.isatty()
    if is_typed:
        keys = "Ctrl-Z and Enter" if sys.platform == "win32" else "Ctrl-D"
        log.info(f"Type {translator.source_lang} text and press Enter. {keys} ends.")
    lines, flags = _input_lines(texts, file, kind, languages, encoding), Flags("lines")
    characters = _MAPPED_CHARACTERS_AT_A_TIME if attention or alignment else _CHARACTERS_AT_A_TIME
    with (
        writing(output) as sink,
        progress_bar("Translating", unit=" lines") if output and not is_typed else nullcontext() as bar,
    ):
        for burst in bursts(lines, max(1, batch_size) * _BATCHES_SORTED_TOGETHER, characters):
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


def _input_file(path: Path | None, encoding: str | None, as_lines: bool) -> tuple["TextFile | None", str]:
    """And its format."""
    from nmt.text.files import TextFile
    from nmt.text.formats import UNREAD_FORMATS, detect_format, holds_several, only_member

    if not path or str(path) == "-":
        return None, "text"
    file = only_member(TextFile(path, encoding))
    if not as_lines and holds_several(file):
        return file, "several files"
    kind = "text" if as_lines else detect_format(file)
    if kind in UNREAD_FORMATS:
        raise UserError(
            f"{file} is {kind}, which is not translated as a document, and line by line its markup would be ruined. "
            "Convert it to HTML, XLIFF, PO or SRT, or give --lines."
        )
    return file, kind


def _input_lines(
    texts: list[str] | None, file: "TextFile | None", kind: str, languages: tuple[str, str], encoding: str | None
) -> Iterable[str]:
    from nmt.log import log
    from nmt.text.lines import decode, read_raw_lines, read_standard_input

    if texts:
        if os.path.isfile(texts[0]):  # noqa: PTH113 (Path raises on a name that is too long)
            log.warning(f"{texts[0]} is translated as text. To translate the file, use --input {texts[0]}.")
        return ["".join(decode([os.fsencode(text)] if text else [], "TEXT", encoding)) for text in texts]
    if file and kind != "text":
        from nmt.cli.reading import read_sources

        log.info(
            f"{file} is a corpus ({kind}), so each of its sources gives one line. --lines reads it as plain lines."
        )
        return read_sources(file, languages)
    return read_raw_lines(file) if file else read_standard_input(encoding)


def _translate_document(
    file: "TextFile",
    kind: str,
    languages: tuple[str, str],
    search: Callable[[list[str]], list[list["Translation"]]],
    sink: IO[bytes],
) -> Flags:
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
    sink.write(content)
    flags = Flags("texts")
    for line, own in warnings:
        flags.add(line, own)
    return flags

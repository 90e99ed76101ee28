"""Implements `nmt translate`: it checks the options and the output, opens the input, loads the model and writes."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from nmt.cli import options
from nmt.cli.flagged import FlaggedLines
from nmt.cli.options import Format, number
from nmt.errors import UserError

if TYPE_CHECKING:
    from nmt.documents.document import Translated
    from nmt.stages.stage import Segment
    from nmt.text.files import TextFile
    from nmt.translator import Translation

# The input is translated in chunks, which bounds the memory that a long file takes.
_BATCHES_PER_CHUNK = 16
_DOCUMENT_TEXTS_PER_CHUNK = 1024
_CHARACTERS_PER_CHUNK, _CHARACTERS_PER_CHUNK_WITH_ATTENTION = 1 << 21, 1 << 15
_WHY_SKIPPED = {
    "draft": "fuzzy or unconfirmed, which --replace-fuzzy translates",
    "unsure": "below --min-confidence, which a lower value lets in",
    "locked": "locked or with tracked changes, to be released in your translation tool",
    "finished": "already translated",
}


def translate(
    models: options.Models,
    texts: Annotated[
        list[str] | None, Argument(metavar="[TEXT]...", help="Gives the text, in place of --input or standard input.")
    ] = None,
    input_file: Annotated[
        Path | None, options.file("--input", help="Reads lines, a corpus, or a PO, XLIFF, HTML or SRT document.")
    ] = None,
    as_lines: Annotated[bool, Option("--lines", help="Reads the input as plain lines, whatever it is.")] = False,
    output: Annotated[Path | None, options.file(help="Writes to this file, in place of standard output.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replaces --output even if that loses content.")] = False,
    min_confidence: Annotated[
        float, Option(metavar="X", help="Leaves a document's texts below X untranslated, and flags such lines.")
    ] = 0.0,
    replace_fuzzy: Annotated[
        bool, Option("--replace-fuzzy", help="Also translates PO's fuzzy entries and XLIFF's unconfirmed drafts.")
    ] = False,
    prefix: Annotated[
        str | None, Option(metavar="TEXT", help="Starts each line's translation with this, even if it is half a word.")
    ] = None,
    source_lang: options.SourceLang = None,
    target_lang: options.TargetLang = None,
    beam: options.Beam = None,
    nbest: Annotated[int, number(help="Gives N translations of each line. In text, tabs separate them.")] = 1,
    length_penalty: options.LengthPenalty = None,
    sample: Annotated[bool, Option("--sample", help="Draws each translation at random from the model.")] = False,
    temperature: Annotated[
        float | None, Option(metavar="T", help="Makes --sample safer below 1, the default, and more varied above it.")
    ] = None,
    top_k: Annotated[int | None, number(help="Lets --sample draw only from the N likeliest subwords.")] = None,
    seed: Annotated[int | None, number(help="Seeds --sample, so that the same seed gives the same draws.")] = None,
    batch_size: Annotated[int, number(help="Decodes up to N sentences together.")] = 256,
    output_format: Annotated[Format, Option("--format", help="jsonl adds the scores and the warnings.")] = Format.text,
    pieces: Annotated[bool, Option("--pieces", help="Adds each translation's subwords to jsonl.")] = False,
    attention: Annotated[bool, Option("--attention", help="Adds the subwords and attention weights to jsonl.")] = False,
    alignment: Annotated[bool, Option("--alignment", help="Adds word alignments to jsonl.")] = False,
    split: options.Split = None,
    glossary: options.Glossary = None,
    memories: options.Memories = None,
    corrections: Annotated[Path | None, options.file(help="Uses the corrections that `nmt serve` has kept.")] = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    plugins: options.Plugins = None,
    encoding: options.Encoding = None,
) -> None:
    """Translates a document, or text with one output line for each input line."""
    from nmt.cli import overwriting, source
    from nmt.cli.output import check_format, writing
    from nmt.cli.rows import document_rows, json_rows, text_row
    from nmt.documents.document import check_has_drafts
    from nmt.log import log, progress_bar
    from nmt.text.chunking import chunks_of_lines
    from nmt.text.formats import DOCUMENT_FORMATS
    from nmt.text.lines import composed, on_one_line
    from nmt.translator import Sampling
    from nmt.translator.forcing import TooLong

    # Check the options.
    if (pieces or attention or alignment) and output_format != Format.jsonl:
        raise UserError("--pieces, --attention and --alignment need --format jsonl.")
    if not sample and (temperature, top_k, seed) != (None, None, None):
        raise UserError("--temperature, --top-k and --seed need --sample.")
    sampling = Sampling(1.0 if temperature is None else temperature, top_k, seed) if sample else None
    if texts and (input_file or as_lines):
        raise UserError("give TEXT or --input, not both." if input_file else "--lines applies to --input only.")
    if not 0 <= min_confidence <= 1:
        raise UserError("--min-confidence must be from 0 to 1, such as 0.5.")
    if prefix and (on_one_line(prefix) != prefix or (nbest > 1 and "\t" in prefix)) and output_format == Format.text:
        raise UserError("--prefix has a line end or a tab, which would break the lines of output. Use --format jsonl.")
    if prefix and composed(prefix, "none") != prefix.replace("\ufeff", ""):
        raise UserError("--prefix is not valid text. Give it in your terminal's encoding.")
    if overwrite and not output:
        raise UserError("--overwrite needs --output.")
    if output:
        check_format(output)
        overwriting.check_place(output)

    # Find out what the input is, and refuse an output whose content would be lost.
    languages = options.pick_direction(models[0], source_lang, target_lang).languages
    file, kind = source.input_file(input_file, encoding, as_lines, languages)
    is_document, reads_stdin = kind in DOCUMENT_FORMATS, not texts and not file
    if is_document and (nbest != 1 or attention or alignment):
        raise UserError(
            f"{file} is a document ({kind}), which has no place for --nbest, --attention or --alignment. "
            "Leave them out."
        )
    if is_document and prefix is not None:
        raise UserError(f"{file} is a document ({kind}), whose texts cannot share one --prefix. Leave it out.")
    if replace_fuzzy:
        check_has_drafts(kind)
    guarded = None if overwrite else output
    if guarded:
        if reads_stdin:
            overwriting.check_not_standard_input(guarded)
        reads: overwriting.Reads = {
            "--glossary": [glossary],
            "--memory": memories or (),
            "--corrections": [corrections],
        }
        lines_kind = None if as_lines else output_format.value
        result_kind = kind if is_document else lines_kind
        overwriting.check_translating(guarded, file, result_kind, reads, models, plugins, languages, nbest > 1)

    # Open the lines before the model is loaded, so that a mistake is reported without that wait.
    is_typed = reads_stdin and sys.stdin.isatty()
    chunks: Iterator[list[str]] = iter(())
    if not is_document:
        input_name = "TEXT" if texts else file or "standard input"
        characters = _CHARACTERS_PER_CHUNK_WITH_ATTENTION if attention or alignment else _CHARACTERS_PER_CHUNK
        lines = source.input_lines(texts, file, kind, languages, encoding)
        chunks = chunks_of_lines(lines, max(1, batch_size) * _BATCHES_PER_CHUNK, characters)
        if kind == "text" and not (texts or as_lines or is_typed or (file and file.path.is_file())):
            chunks = source.only_prose(chunks, input_name, languages)
        if is_typed:
            keys = "Ctrl-Z and Enter" if sys.platform == "win32" else "Ctrl-D"
            log.info(f"Type {languages[0]} text and press Enter. {keys} ends.")
        if guarded and overwriting.has_content(guarded):
            chunks = overwriting.with_some_text(chunks, guarded, input_name)

    if corrections and not corrections.exists():  # loading would make an empty one
        raise UserError(f"{corrections} does not exist. Name the file that `nmt serve --corrections` has written.")
    options.load_plugins(plugins)
    stages = {
        "split": split,
        "glossary": glossary,
        "memory": memories or (),
        "corrections": corrections,
        "encoding": encoding,
    }
    translator = options.load_translator(models, device, precision, (source_lang, target_lang), **stages)
    search = partial(
        translator.translate_nbest,
        nbest=nbest,
        beam_size=beam,
        length_penalty=length_penalty,
        batch_size=batch_size,
        sampling=sampling,
    )

    # A document is translated whole, and then written.
    if file and is_document:
        carried_over = overwriting.work_to_carry_over(guarded, file, kind) if guarded else set()
        document = _translate_document(file, kind, languages, search, min_confidence, replace_fuzzy)
        if guarded:
            overwriting.check_drafts(guarded, document.content, kind, carried_over)
        if output or output_format == Format.text:
            with writing(output) as sink:
                sink.write(document.content)
        if output_format == Format.jsonl:
            with writing(None) as sink:
                sink.writelines(f"{row}\n".encode() for row in document_rows(document.texts, pieces))
        sys.stdout.flush()
        log.info(_summary(document))
        return

    # Lines are written chunk by chunk, so that a pipe gets its answers at once.
    summary = FlaggedLines("lines")
    with (
        writing(output) as sink,
        progress_bar("Translating", unit=" lines") if output and not is_typed else nullcontext() as bar,
    ):
        for chunk in chunks:
            found = search(chunk, prefixes=[prefix if prefix and line.strip() else "" for line in chunk])
            nbest_lists = [[_doubted(each, min_confidence) for each in translations] for translations in found]
            if output_format == Format.text:
                rows: Iterable[str] = (text_row(translations, nbest) for translations in nbest_lists)
            else:
                rows = json_rows(translator, chunk, nbest_lists, pieces, attention, alignment)
            try:
                sink.writelines(f"{row}\n".encode() for row in rows)
            except TooLong as error:  # Its index counts translations, of which a line may have several.
                line_of = [line for line, translations in enumerate(nbest_lists, start=1) for _ in translations]
                raise UserError(f"line {summary.total + line_of[error.index]}: {error}") from None
            sink.flush()
            for best, *_ in nbest_lists:
                summary.add(summary.total + 1, best.warnings)
            if bar is not None:
                bar.update(len(chunk))
    log.info(f"{summary}. `--format jsonl` shows each line's warnings." if summary.flagged else str(summary))


def _doubted(translation: "Translation", min_confidence: float) -> "Translation":
    """Flags a line below the user's own threshold, since a line cannot be left out."""
    if translation.confidence >= min_confidence or "doubtful" in translation.warnings:
        return translation
    return replace(translation, warnings=[*translation.warnings, "doubtful"])


def _translate_document(
    file: "TextFile",
    kind: str,
    languages: tuple[str, str],
    search: Callable[[list["Segment"]], list[list["Translation"]]],
    min_confidence: float,
    replace_fuzzy: bool,
) -> "Translated":
    """Translates a document in chunks, with a progress bar."""
    from nmt.documents.document import translate_document
    from nmt.log import progress_bar

    with progress_bar("Translating", total=0, unit=" texts") as bar:

        def translate(texts: list["Segment"]) -> list["Translation"]:
            bar.total = bar.n + len(texts)
            bar.refresh()
            translations: list[Translation] = []
            for start in range(0, len(texts), _DOCUMENT_TEXTS_PER_CHUNK):
                chunk = texts[start : start + _DOCUMENT_TEXTS_PER_CHUNK]
                translations += (best for best, *_ in search(chunk))
                bar.update(len(chunk))
            return translations

        return translate_document(file, kind, languages, translate, min_confidence, replace_fuzzy)


def _summary(document: "Translated") -> str:
    """Says in one line how many texts were approved, translated, skipped and flagged, and why some were skipped."""
    flagged, counts = FlaggedLines("texts"), Counter(text.status for text in document.texts)
    for text in document.texts:
        if text.status != "skipped":
            warnings = (warning for _, result in text.forms for warning in result.translation.warnings)
            flagged.add(text.line, list(dict.fromkeys(warnings)))
    skipped = f"{document.skipped.total():,} skipped"
    if document.skipped:
        reasons = (f"{count:,} {_WHY_SKIPPED[state]}" for state, count in document.skipped.most_common())
        skipped += f" ({'; '.join(reasons)})"
    return f"{counts['approved']:,} approved, {counts['translated']:,} translated, {skipped}. {flagged}"

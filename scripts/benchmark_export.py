"""Compares a run with its ONNX export: their translations, their BLEU, and the time of a whole `nmt translate`."""

import argparse
import subprocess
import tempfile
from pathlib import Path

import sacrebleu
from measuring import NMT, hardware, measure, spread

from nmt import Translator

TIMED_LINES = 2000


def without_shortlist(translator: Translator) -> Translator:
    """Returns the same translator with `decoding.shortlist: false`."""
    return translator.with_decoding(translator._config.decoding.model_copy(update={"shortlist": False}))


def compare_translations(run: Path, export: Path, sources: list[str], references: list[str]) -> None:
    """Prints each back end's BLEU, and how many lines differ from PyTorch's fp32 or change with the batch size."""
    print("| Back end | BLEU | Unlike PyTorch's fp32 | Changed by the batch |\n| --- | --- | --- | --- |")
    translators = {
        f"{name}, {precision}": Translator.load(folder, "cpu", precision)
        for name, folder in (("PyTorch", run), ("ONNX", export))
        for precision in ("fp32", "int8")
    }
    translators["PyTorch, int8, with no shortlist"] = without_shortlist(translators["PyTorch, int8"])
    plain = None
    for name, translator in translators.items():
        translations, in_sevens = translator.translate(sources), translator.translate(sources, batch_size=7)
        plain = plain or translations
        counts = [sum(map(str.__ne__, translations, other)) for other in (plain, in_sevens)]
        bleu = sacrebleu.corpus_bleu(translations, [references]).score
        print(f"| {name} | {bleu:.2f} | {counts[0]} | {counts[1]} |", flush=True)


def compare_speed(run: Path, export: Path, lines: list[str], rounds: int) -> None:
    """Times `nmt translate` with the run and the export in turns, and prints a row of the table."""
    given = export.parent / "input.txt"
    given.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    command = [*NMT, "translate", "--device", "cpu", "--precision", "int8", "--input", given, "--model"]
    turns = [[measure([*command, folder]).seconds for folder in (run, export)] for _ in range(rounds)]
    times = " | ".join(spread(seconds, ".2f") for seconds in zip(*turns, strict=True))
    print(f"| {len(lines):,} | {times} | {spread([torch / onnx for torch, onnx in turns], '.2f')} |", flush=True)


def main() -> None:
    """Exports the run, and prints the comparisons."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a model folder with one direction")
    parser.add_argument("sources", type=Path, help="a text file in its source language")
    parser.add_argument("references", type=Path, help="their translations")
    parser.add_argument("--timed", type=Path, help=f"its first {TIMED_LINES} lines are timed, if it is given")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    sources, references = (file.read_text("utf-8").splitlines() for file in (options.sources, options.references))
    with tempfile.TemporaryDirectory() as folder:
        export = Path(folder) / "onnx"
        subprocess.run([*NMT, "export", "--model", options.run, "--output", export, "--format", "onnx"], check=True)
        compare_translations(options.run, export, sources, references)
        if options.timed:
            print(f"\n{hardware()}. Medians of {options.rounds} rounds, with the range.")
            print("| Lines | PyTorch, seconds | ONNX, seconds | The export's speed |\n| --- | --- | --- | --- |")
            lines = options.timed.read_text("utf-8").splitlines()
            for count in (TIMED_LINES, 1):
                compare_speed(options.run, export, lines[:count], options.rounds)


if __name__ == "__main__":
    main()

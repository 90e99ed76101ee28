"""Formats a sweep's results as Markdown tables and as CSV."""

import csv
import io
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tabulate import tabulate

from nmt.log import printable
from nmt.metrics.scorer import TITLES
from nmt.sweep.statistics import Summary


class Column(NamedTuple):
    """Names one metric on one held-out set."""

    split: str
    metric: str

    @property
    def title(self) -> str:
        """Returns the heading in a table or a picture."""
        return f"{self.split} {TITLES[self.metric]}"

    @property
    def name(self) -> str:
        """Returns the heading in a CSV file, where the validation set's metrics have no prefix."""
        return self.metric if self.split == "valid" else f"{self.split}_{self.metric}"


class Run(NamedTuple):
    """Describes one trained run."""

    seed: int
    folder: str
    parameters: int
    tokens_per_second: float


@dataclass(frozen=True)
class Row:
    """Holds one combination's values, its runs (one per seed) and their scores."""

    values: dict[str, str]
    runs: list[Run]
    summaries: dict[Column, Summary]

    @property
    def tokens_per_second(self) -> float:
        """Returns the median training speed of the runs."""
        return statistics.median(run.tokens_per_second for run in self.runs)

    def score(self, column: Column, seed_index: int) -> float | None:
        """Returns one seed's score, or None if the row lacks the column."""
        return self.summaries[column].by_seed[seed_index] if column in self.summaries else None


def columns_of(rows: Sequence[Row]) -> list[Column]:
    """Returns all columns, the validation set's first. A metric that picks the weights may be in some rows only."""
    columns = dict.fromkeys(column for row in rows for column in row.summaries)
    return sorted(columns, key=lambda column: column.split != "valid")


def as_text(keys: Sequence[str], rows: Sequence[Row]) -> str:
    """Returns tables of the validation and the test scores and, with several seeds, of each seed's."""
    columns, seeds = columns_of(rows), len(rows[0].runs)
    valid, test = ([column for column in columns if column.split == split] for split in ("valid", "test"))
    valid_lines = [
        (row, [*_cells(row, valid), f"{row.runs[0].parameters:,}", f"{row.tokens_per_second:,.0f}"]) for row in rows
    ]
    tables = [
        _table(keys, [*_headers(valid), "parameters", "tokens/s"], valid_lines),
        _table(keys, _headers(test), [(row, _cells(row, test)) for row in rows]),
    ]
    noise = "sentence noise only; use --seeds 3 to count seed noise"
    if seeds > 1:
        noise = f"sentence noise and the noise of {seeds} seeds"
        by_seed = [
            (row, [str(run.seed), *(_rounded(row.score(column, index)) for column in columns)])
            for row in rows
            for index, run in enumerate(row.runs)
        ]
        tables.append(_table(keys, ["seed", *(column.title for column in columns)], by_seed))
    note = f"Differences are from the first row. The interval counts {noise}. Choose by the validation scores."
    return "\n\n".join([*tables, note])


def as_csv(keys: Sequence[str], rows: Sequence[Row]) -> str:
    """Returns the CSV text with one line for each combination."""
    (bleu, *others), parts = columns_of(rows), ("mean", "sd", "difference", "difference_low", "difference_high")
    headers = ["seeds", "bleu_mean", "bleu_sd", *parts[2:], "parameters", "tokens_per_second"]
    headers += [f"{column.name}_{part}" for column in others for part in parts]

    def figures(row: Row, column: Column) -> list[float | None]:
        if not (summary := row.summaries.get(column)):
            return [None] * len(parts)
        return [summary.mean, summary.spread, summary.difference, *(summary.interval or (None, None))]

    lines = []
    for row in rows:
        cells = [len(row.runs), *figures(row, bleu), row.runs[0].parameters, round(row.tokens_per_second)]
        lines.append((row, cells + [figure for column in others for figure in figures(row, column)]))
    return _csv(keys, headers, lines)


def seeds_as_csv(keys: Sequence[str], rows: Sequence[Row]) -> str:
    """Returns the CSV text with one line for each combination and seed."""
    columns, lines = columns_of(rows), []
    for row in rows:
        for index, run in enumerate(row.runs):
            scores = [row.score(column, index) for column in columns]
            lines.append((row, [run.seed, *scores, run.parameters, round(run.tokens_per_second), run.folder]))
    return _csv(keys, ["seed", *(column.name for column in columns), "parameters", "tokens_per_second", "run"], lines)


def _headers(columns: Sequence[Column]) -> list[str]:
    return [header for column in columns for header in (column.title, "SD", "difference [95%]")]


def _cells(row: Row, columns: Sequence[Column]) -> list[str]:
    cells = []
    for summary in map(row.summaries.get, columns):
        difference = ""
        if summary and summary.interval:
            difference = f"{summary.difference:+.2f} [{summary.interval[0]:+.2f}, {summary.interval[1]:+.2f}]"
        cells += [_rounded(summary.mean), _rounded(summary.spread), difference] if summary else ["", "", ""]
    return cells


def _rounded(figure: float | None) -> str:
    return "" if figure is None else f"{figure:.2f}"


def _table(keys: Sequence[str], headers: Sequence[str], lines: Sequence[tuple[Row, list[str]]]) -> str:
    cells = [[*(_markdown_cell(row.values.get(key, "n/a")) for key in keys), *figures] for row, figures in lines]
    return tabulate(cells, [*map(_markdown_cell, keys), *headers], tablefmt="github", disable_numparse=True)


def _csv(keys: Sequence[str], headers: Sequence[str], lines: Sequence[tuple[Row, Sequence[float | str | None]]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*keys, *headers])
    for row, figures in lines:
        writer.writerow(map(_csv_cell, [*(row.values.get(key, "") for key in keys), *figures]))
    return text.getvalue()


def _markdown_cell(text: str) -> str:
    """Escapes text for a Markdown table, in which a bar or a line end would close the cell."""
    return printable(" ".join(text.split("\n"))).replace("|", "\\|").replace("<", "\\<")


def _csv_cell(cell: float | str | None) -> float | str | None:
    """Rounds a number, and marks text that starts like a formula, which a spreadsheet would otherwise run."""
    if isinstance(cell, str):
        return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
    return None if cell is None else round(cell, 4)

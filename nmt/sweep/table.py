"""A sweep's results as text and as CSV."""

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
    split: str
    metric: str

    @property
    def title(self) -> str:
        return f"{self.split} {TITLES[self.metric]}"

    @property
    def name(self) -> str:
        """In a CSV file, where the validation set's metrics have no prefix."""
        return self.metric if self.split == "valid" else f"{self.split}_{self.metric}"


class Run(NamedTuple):
    seed: int
    folder: str
    parameters: int
    tokens_per_second: float


@dataclass(frozen=True)
class Row:
    values: dict[str, str]
    runs: list[Run]
    summaries: dict[Column, Summary]

    @property
    def tokens_per_second(self) -> float:
        return statistics.median(run.tokens_per_second for run in self.runs)

    def score(self, column: Column, seed_index: int) -> float | None:
        return self.summaries[column].by_seed[seed_index] if column in self.summaries else None


def columns_of(rows: Sequence[Row]) -> list[Column]:
    """The validation set's first. A metric that picks the weights may be there in some rows only."""
    return sorted(
        dict.fromkeys(column for row in rows for column in row.summaries), key=lambda each: each.split != "valid"
    )


def as_text(keys: Sequence[str], rows: Sequence[Row]) -> str:
    columns, seeds = columns_of(rows), len(rows[0].runs)
    valid, test = ([each for each in columns if each.split == split] for split in ("valid", "test"))
    sizes = [[f"{row.runs[0].parameters:,}", f"{row.tokens_per_second:,.0f}"] for row in rows]
    by_seed = [
        (row, [str(run.seed), *(_rounded(row.score(column, index)) for column in columns)])
        for row in rows
        for index, run in enumerate(row.runs)
    ]
    tables = [
        _table(
            keys,
            [*_headers(valid), "parameters", "tokens/s"],
            [(row, _cells(row, valid) + size) for row, size in zip(rows, sizes, strict=True)],
        ),
        _table(keys, _headers(test), [(row, _cells(row, test)) for row in rows]),
        _table(keys, ["seed", *(column.title for column in columns)], by_seed),
    ]
    noise = (
        f"sentence noise and the noise of {seeds} seeds"
        if seeds > 1
        else "sentence noise only; use --seeds 3 to count seed noise"
    )
    note = f"Differences are from the first row. The interval counts {noise}. Choose by the validation scores."
    return "\n\n".join([*tables[: 3 if seeds > 1 else 2], note])


def as_csv(keys: Sequence[str], rows: Sequence[Row]) -> str:
    (bleu, *others), parts = columns_of(rows), ("mean", "sd", "difference", "difference_low", "difference_high")
    headers = ["seeds", "bleu_mean", "bleu_sd", *parts[2:], "parameters", "tokens_per_second"]
    headers += [f"{column.name}_{part}" for column in others for part in parts]

    def figures(row: Row, column: Column) -> list[float | None]:
        if not (own := row.summaries.get(column)):
            return [None] * len(parts)
        return [own.mean, own.spread, own.difference, *(own.interval or (None, None))]

    lines = []
    for row in rows:
        cells = [len(row.runs), *figures(row, bleu), row.runs[0].parameters, round(row.tokens_per_second)]
        lines.append((row, cells + [figure for column in others for figure in figures(row, column)]))
    return _csv(keys, headers, lines)


def seeds_as_csv(keys: Sequence[str], rows: Sequence[Row]) -> str:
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
    for own in map(row.summaries.get, columns):
        interval = own and own.interval and f"{own.difference:+.2f} [{own.interval[0]:+.2f}, {own.interval[1]:+.2f}]"
        cells += [_rounded(own.mean), _rounded(own.spread), interval or ""] if own else ["", "", ""]
    return cells


def _rounded(figure: float | None) -> str:
    return "" if figure is None else f"{figure:.2f}"


def _table(keys: Sequence[str], headers: Sequence[str], lines: Sequence[tuple[Row, list[str]]]) -> str:
    cells = [[*(_as_cell(row.values.get(key, "n/a")) for key in keys), *own] for row, own in lines]
    return tabulate(cells, [*map(_as_cell, keys), *headers], tablefmt="github", disable_numparse=True)


def _csv(keys: Sequence[str], headers: Sequence[str], lines: Sequence[tuple[Row, Sequence[float | str | None]]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*keys, *headers])
    for row, own in lines:
        cells = [*(row.values.get(key, "") for key in keys), *own]
        writer.writerow(_kept_as_text(each) if isinstance(each, str) else each and round(each, 4) for each in cells)
    return text.getvalue()


def _as_cell(text: str) -> str:
    """For a Markdown table, in which a bar or a line end would close it."""
    return printable(" ".join(text.split("\n"))).replace("|", "\\|").replace("<", "\\<")


def _kept_as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell

"""Files of translations as `eval` prints them. Each after the first is tested against the first."""

import json
from collections.abc import Sequence
from pathlib import Path

from nmt.log import printable
from nmt.metrics.by_length import ByLength
from nmt.metrics.scorer import TITLES, Scorer


def compared_as_json(scorer: Scorer, systems: Sequence[list[str]], tables: Sequence[ByLength]) -> str:
    rows = [scorer.scores(each).as_json() for each in systems]
    for row, table in zip(rows, tables, strict=False):
        row |= table.as_json()
    if len(rows) == 1:
        return json.dumps(rows[0])
    for row, p_values in zip(rows[1:], scorer.p_values(systems), strict=True):
        row |= {"p_value": p_values["bleu"], "p_values": p_values}
    return json.dumps(rows)


def compared(scorer: Scorer, systems: Sequence[list[str]], tables: Sequence[ByLength], files: Sequence[Path]) -> str:
    first, *later = map(scorer.scores, systems)
    if not later:
        return "\n\n".join(map(str, [first, *tables]))
    names = [printable(str(file)) for file in files]
    lines = [f"{first.figures()}  baseline    {names[0]}"]
    for name, scores, p in zip(names[1:], later, scorer.p_values(systems), strict=True):
        further = ", ".join(f"{TITLES[metric]} {value:.4f}" for metric, value in p.items() if metric != "bleu")
        lines.append(f"{scores.figures()}  p = {p['bleu']:.4f}{f' ({further})' * bool(first.others)}  {name}")
    which = "BLEU and then the others" if first.others else "BLEU"
    lines += [f"{first.signature}; p is for {which}, from 1,000 paired bootstrap resamples", *first.signature_lines()]
    return "\n".join(lines + [f"\n{name}\n{table}" for name, table in zip(names, tables, strict=False)])

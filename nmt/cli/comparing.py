"""Formats the scores of `eval --hypothesis`. Each file is a system, and later ones are tested against the first."""

import json
from collections.abc import Sequence
from pathlib import Path

from nmt.log import printable
from nmt.metrics.by_length import ByLength
from nmt.metrics.lines import WorstLines
from nmt.metrics.scorer import TITLES, Scorer

Extras = Sequence[Sequence[ByLength | WorstLines]]
"""These follow the scores. Each kind has one entry for each system, or none if it was not asked for."""


def as_json_text(scorer: Scorer, systems: list[list[str]], extras: Extras) -> str:
    """Returns the scores as JSON: an object for one system, or a list for several."""
    rows = [scorer.scores(system).as_json() for system in systems]
    for kind in extras:
        for row, extra in zip(rows, kind, strict=False):
            row |= extra.as_json()
    if len(rows) == 1:
        return json.dumps(rows[0])
    for row, p_values in zip(rows[1:], scorer.p_values(systems), strict=True):
        row |= {"p_value": p_values["bleu"], "p_values": p_values}
    return json.dumps(rows)


def as_plain_text(scorer: Scorer, systems: list[list[str]], extras: Extras, files: list[Path]) -> str:
    """Returns a line of scores for each system, and then any scores by length and worst lines."""
    first, *later = map(scorer.scores, systems)
    if not later:
        return "\n\n".join(map(str, [first, *(extra for kind in extras for extra in kind)]))
    names = [printable(str(file)) for file in files]
    lines = [f"{first.figures()}  baseline    {names[0]}"]
    for name, scores, p in zip(names[1:], later, scorer.p_values(systems), strict=True):
        others = ", ".join(f"{TITLES[metric]} {value:.4f}" for metric, value in p.items() if metric != "bleu")
        p_values = f"{p['bleu']:.4f} ({others})" if first.others else f"{p['bleu']:.4f}"
        lines.append(f"{scores.figures()}  p = {p_values}  {name}")
    which = "BLEU and then the others" if first.others else "BLEU"
    lines += [f"{first.signature}; p is for {which}, from 1,000 paired bootstrap resamples", *first.signature_lines()]
    lines += (f"\n{name}\n{extra}" for kind in extras for name, extra in zip(names, kind, strict=False))
    return "\n".join(lines)

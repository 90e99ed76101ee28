"""Says what an export loses when the memory is left out."""

from collections.abc import Iterator
from contextlib import suppress

from nmt.corpus.directions import in_words
from nmt.errors import UserError
from nmt.folder.manifest import Direction
from nmt.folder.model import MEMORY, ModelFolder
from nmt.folder.run import RunFolder
from nmt.translator.evaluation import HeldOutSet, scores_of


def losses_without_memory(model: RunFolder, export: ModelFolder) -> Iterator[str]:
    """Yields a message for each direction that has a memory."""
    for direction in model.directions(model.config()):
        if "memory" in direction.stages:
            shapes = model.shapes(direction.file_name(MEMORY))
            pairs = sum(shape[0] for name, shape in shapes.items() if name in ("sizes", "held_out.sizes"))
            yield (
                f"the memory ({in_words(direction.languages)}, {pairs:,} pairs) is "
                "left out, since it is corpus text. So approved translations do not come back."
                f"{_change_in_chrf(model, export, direction)} "
                "--with-memory includes it."
            )


def _change_in_chrf(model: RunFolder, export: ModelFolder, direction: Direction) -> str:
    with suppress(UserError):  # there is no validation set, or the score is a plug-in
        valid = HeldOutSet(model, "valid", direction, [])
        before, after = (scores_of(each, valid, "cpu").chrf for each in (model, export))
        return f" On the validation set, chrF goes from {before:.1f} to {after:.1f}."
    return ""

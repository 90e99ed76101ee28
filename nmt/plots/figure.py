"""Saves a figure, with fonts for whatever scripts its labels use."""

import warnings
from pathlib import Path

from matplotlib import font_manager, rcParams
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from nmt.atomic import replacing
from nmt.errors import UserError
from nmt.log import log


def picture_format(path: Path) -> str:
    """Returns the format that the file's suffix names, and refuses an unknown one."""
    kind = path.suffix.lower().removeprefix(".")
    if kind not in ("png", "svg", "pdf"):
        raise UserError(f"--output {path}: end the name with .png, .svg or .pdf.")
    return kind


def save_figure(figure: Figure, path: Path) -> None:
    """Writes the figure to a file, and warns of characters that no installed font has."""
    kind = picture_format(path)
    labels = figure.findobj(Text)
    families, missing = _fonts_for({character for label in labels for character in label.get_text() if character > " "})
    for label in labels:
        label.set_fontfamily(families)
        label.set_parse_math(False)  # a $ in a sentence is text
    if missing:
        log.warning(
            f"no installed font has {''.join(sorted(missing))[:10]}, which will show as boxes. "
            "Install one for that script, such as Noto Sans CJK (Debian: fonts-noto-cjk), and draw again."
        )
    with warnings.catch_warnings(), replacing(path) as file:
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(file, format=kind, dpi=130)


def _fonts_for(characters: set[str]) -> tuple[list[str], set[str]]:
    """Returns the font families that it takes to cover the characters, and the characters that none has."""

    def lacking(font: FT2Font) -> set[str]:
        return {character for character in characters if not font.get_char_index(ord(character))}

    families = list(rcParams["font.family"])
    characters = lacking(FT2Font(font_manager.findfont(font_manager.FontProperties())))
    # The system's list is read afresh, because matplotlib's cache misses a font installed since.
    for file in sorted(font_manager.findSystemFonts()) if characters else []:
        try:
            font = FT2Font(file)
            if lacking(font) != characters:
                font_manager.fontManager.addfont(file)
                families.append(font.family_name)
                characters = lacking(font)
        except (OSError, RuntimeError):
            continue  # such as a bitmap font, which matplotlib cannot use
        if not characters:
            break
    return families, characters

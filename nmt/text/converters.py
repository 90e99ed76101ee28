"""Recognises the formats that are not translated as documents, and names a program that converts each."""

import re
from collections.abc import Sequence

from nmt.text.formats import described

JSON_MESSAGES = "JSON messages"


def _toolkit(to_po: str, back: str) -> str:
    return f"Convert it to PO with Translate Toolkit's `{to_po}`, translate that, and convert back with `{back}`"


# Translate Toolkit's converters for these are called NAME2po and po2NAME.
_TOOLKIT_NAMES = {JSON_MESSAGES: "json", "Markdown": "md", "AsciiDoc": "asciidoc", "SubStation Alpha": "sub"}
_TOOLKIT_NAMES |= {"YAML": "yaml", "TOML": "toml", "INI": "ini", "PHP": "php", "properties": "prop", "ResX": "resx"}
_ADVICE = {
    **{kind: _toolkit(f"{name}2po", f"po2{name} --fuzzy") for kind, name in _TOOLKIT_NAMES.items()},
    **dict.fromkeys(("reStructuredText", "LaTeX"), "Convert it to HTML with `pandoc`"),
    "WebVTT": "Copy it to a name that ends in .srt. " + _toolkit("sub2po", "po2sub --fuzzy"),
    "Apple strings": _toolkit("prop2po --pot --encoding utf-8 -t FILE FILE", "po2prop --encoding utf-8 --fuzzy"),
    "Qt Linguist": _toolkit("ts2po", "po2ts"),
    "Android XML": "Convert it to PO with Translate Toolkit's `android2po`",
    "Fluent": "Convert it to PO with Translate Toolkit's `fluent2po`",
    "desktop": "Convert it to PO with gettext's `xgettext`, translate that, and merge it back with `msgfmt --desktop`",
    "XML": "Export it as XLIFF or PO from the program that wrote it",
}
UNTRANSLATED_FORMATS = tuple(_ADVICE)
_COMMENT = re.compile(r"\s*(?:[#;!]|//|/\*|\*|$)")
_SECTION = re.compile(r"\[[\w .:/\"-]+\]\s*$")
_BY_FIRST_LINE = {
    "desktop": r"\[Desktop Entry\]",
    "SubStation Alpha": r"\[Script Info\]",
    "LaTeX": r"\\documentclass\b",
    "PHP": r"<\?php\b",
}
_BY_MOST_LINES = {
    "Apple strings": r'"[^"]+"\s*=\s*".*";\s*$',
    # `x = 5 is the answer.` is prose, so spaces count only after what looks like a key.
    "properties": r"[A-Za-z_][\w.\[\]@-]+=|[A-Za-z]\w*[._-][\w.-]+\s*=|[a-z]\w{2,}\s+=\s",
    "YAML": r"\s*[a-z][\w.-]*:(?: |$)",
}
_MARKDOWN = (r"#{1,6} \S", r"```|~~~", r".*\[[^\[\]]{1,200}\]\([^ ()]+\)", r"\s*[-*] \S", r".*\*\*\w[^*]*\*\*")


def markup_in(lines: Sequence[str]) -> str | None:
    """Names the format that a text's first lines show, of those that have no signature and could pass for prose."""
    lines = [line[:1000] for line in lines]
    content = [line for line in lines if not _COMMENT.match(line)]
    for kind, start in _BY_FIRST_LINE.items():
        if content and re.match(start, content[0]):
            return kind
    entries = [line for line in content if not _SECTION.match(line)]
    has_sections = bool(content and _SECTION.match(content[0]))
    if has_sections and entries and all(re.match(r"[\w.\[\]@-]+\s*=", line) for line in entries[:3]):
        return "INI"
    for kind, pattern in _BY_MOST_LINES.items():
        is_most = len(entries) > 1 and sum(bool(re.match(pattern, line)) for line in entries) >= 0.8 * len(entries)
        # A chat log has a name and a colon on each line too, but nothing nested.
        if is_most and (kind != "YAML" or re.search(r":\s*\n[ \t]", "\n".join(entries[:4]))):
            return kind
    opening = next(filter(str.strip, lines), "")
    signs = sum(any(re.match(sign, line) for line in lines) for sign in _MARKDOWN)
    return "Markdown" if re.match(r"#{1,6} \S|---\s*$", opening) and signs > 1 else None


def why_untranslated(name: object, kind: str) -> str:
    """Returns the message that refuses such a file, and says how to convert it."""
    return (
        f"{name} is {described(kind)}, which is not translated as a document, and line by line its markup would be "
        f"ruined. {_ADVICE[kind]}. --lines reads it as plain lines."
    )

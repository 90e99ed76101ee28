"""Finds the code that template engines and site generators put into a page, and tells what it does to the prose."""

from collections.abc import Iterator
from functools import cache

import regex

from nmt.text.codes import Code


def _between(opening: str, closing: str) -> str:
    """Returns the pattern for a stretch of code. It never runs past another such opening, or out of a script."""
    return rf"{opening}(?:(?!{opening}|</(?:script|style)).)*?{closing}"


def _nested(opening: str, closing: str, depth: int = 4) -> str:
    """Returns the pattern for a pair of brackets that may hold others, down to this depth."""
    inner = f"|{_nested(opening, closing, depth - 1)}" if depth > 1 else ""
    return rf"\{opening}(?:[^{opening}{closing}]++{inner})*+\{closing}"


_CALL = _nested("(", ")")
_KEYWORD = r"(?:if|else ?if|unless|for|foreach|forelse|while|switch|case|isset|can|defer|set|macro|parse|include)"
_VERBATIM = "raw|verbatim|comment|highlight|schema|javascript|stylesheet|style"
_FORMS = {
    "comment": [
        _between(r"\{#", r"#\}") + "|" + _between(r"\{\*", r"\*\}") + "|" + _between(r"@\*", r"\*@"),
        _between(r"\{\{(?:!--|--|-? ?/\*)", r"(?:--|\*/ ?-?)\}\}") + r"|\{\{![^{}]*+\}\}",
        _between("<%(?:#|--)", "%>"),
    ],
    "statement": [
        # Front matter, and the blocks that hold code or are not rendered.
        r"\A(?P<fence>---|\+\+\+)\r?\n.*?\n(?P=fence)(?=\r?\n)",
        _between(rf"\{{%-? *(?:{_VERBATIM})\b", rf"\{{%-? *end(?:{_VERBATIM}) *-?%\}}"),
        _between(r"\{\{< *highlight\b", r"/highlight *>\}\}"),
        _between("@php", "@endphp"),
        # Jinja and Liquid, Go and Handlebars, PHP, ERB and JSP, Template Toolkit, FreeMarker, and Smarty and Svelte.
        _between(r"\{%", r"%\}"),
        _between(r"\{\{(?=[-~\s]*+(?:[#/^<>%]|(?:if|else|end|range|with|define|block|template|partial)\b))", r"\}\}"),
        _between(r"<\?(?!=|php\s+(?:echo|print)\b)", r"\?>"),
        r"<\?php(?:(?!<\?|\?>).)*+\Z",  # a file's last block needs no end
        _between("<%(?![=-])", "%>"),
        _between(r"\[%(?=[-\s]*+[A-Z]{2,}\b)", r"%\]"),
        rf"</?[#@]\w(?:[^<>()]|{_CALL}){{0,200}}+>",
        rf"\{{(?:[#:/]\p{{L}}|else\b|{_KEYWORD} (?=[^{{}}]{{0,200}}[$=]))[^{{}}\n]{{0,200}}\}}",
        r"\$(?:(?:if|elseif|for)\([\w.-]{1,80}\)|else|sep|endif|endfor)\$",  # Pandoc
        # Blade, Razor, Angular and Velocity, with the braces of their blocks, and the directives that fill a line.
        rf"(?:\}}\s*+|(?<![\w.]))(?:[@#]{_KEYWORD} ?|@\w++|(?<=\}}\s*)else if ?){_CALL}(?:\s*+\{{(?!\{{))?",
        r"\}\s*+@?(?:else|empty|default)\s*+\{|(?<![\w.])[@#](?:end\w*|else|empty|default|auth|guest|csrf)\b",
        r"@(?:code\s*|functions\s*)?" + _nested("{", "}"),
        r"(?m:(?<=^[ \t]{0,80})(?:\}(?=[ \t]*\r?$)|(?:% ?(?:if|el|for|end)|@(?:model|using|page|inject)\b)[^\r\n]*+))",
    ],
    "word": [
        _between(r"\{\{(?:\{(?!\{))?", r"\}\}\}?") + "|" + _between(r"\{!!", r"!!\}"),
        _between(r"<\?", r"\?>") + "|" + _between("<%", "%>") + "|" + _between(r"\[%", r"%\]"),
        rf"(?<![\w.])@\w++(?:\.\w++)++{_CALL}|(?:[$#]\{{|\{{(?=[^{{}}\n]{{0,200}}?[=$@(]))(?:(?!<[\w/])[^{{}}\n]){{1,200}}\}}",
    ],
}


@cache
def _any_code() -> regex.Pattern[str]:
    forms = "|".join(f"(?P<{kind}>{'|'.join(forms)})" for kind, forms in _FORMS.items())
    return regex.compile(rf"(?=[-+{{}}<\[@#%$])(?:{forms})", regex.S)


def template_codes(page: str) -> Iterator[tuple[int, int, Code]]:
    """Yields each bit of template code with its range. What prints is a word, and a statement ends a block."""
    for match in _any_code().finditer(page):
        boundary = "block" if match["statement"] else ""
        yield *match.span(), Code(match[0], match[0], "word" if match["word"] else "point", boundary=boundary)  # type: ignore[arg-type]

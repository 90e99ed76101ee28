"""Holds the same three pairs as a file of each format that is not a text table."""

import json
from xml.sax.saxutils import escape

from tests.corpus.support import (
    PAIRS,
    SWAPPED,
    TSV,
    UNITS,
    catalogue,
    lines,
    ods,
    parquet,
    segments,
    sgm,
    tarred,
    tmx,
    xlsx,
    zipped,
)


def units(form):
    return "".join(form.format(*map(escape, pair)) for pair in PAIRS)


RECORDS = [{"en": source, "de": target} for source, target in PAIRS]
WMT = (
    f'<?xml version="1.0"?>\n<dataset id="t"><doc id="a"><src lang="en"><p>{segments(0)}</p></src>'
    f'<ref lang="de" translator="A"><p>{segments(1)}</p></ref>'
    f'<hyp system="s"><p>{segments(0)}</p></hyp></doc></dataset>'
)
EXAMPLES = {
    "a.po": str(catalogue())
    + '\n#, fuzzy\nmsgid "a"\nmsgstr "b"\n\nmsgid "c"\nmsgstr ""\n\n#~ msgid "d"\n#~ msgstr "e"\n',
    "a.mo": catalogue().to_binary(),
    "1.xlf": '<xliff version="1.2"><file source-language="en-US" target-language="de"><body>'
    + units("<trans-unit><source>{}</source><target>{}</target><alt-trans><target>no</target></alt-trans></trans-unit>")
    + '<trans-unit><source>a</source><target state="needs-review-translation">b</target></trans-unit>'
    + "</body></file></xliff>",
    "2.xml": '<xliff version="2.0" srcLang="de" trgLang="en"><file>'
    + units("<unit><segment><source>{1}</source><target>{0}</target></segment></unit>")
    + "</file></xliff>",
    "plain.xlsx": xlsx(a=PAIRS),
    "header.xlsx": xlsx(
        notes=[["Read me"]], a=[["Title"], [], ["id", "German", "English"], *((7, *pair) for pair in SWAPPED)]
    ),
    "a.ods": ods(
        [("de", "en"), *SWAPPED],
        '<table:table-row table:number-rows-repeated="1048000">'
        '<table:table-cell table:number-columns-repeated="1024"/></table:table-row>',
    ),
    "flat.parquet": parquet(RECORDS),
    "nested.parquet": parquet([{"id": 1, "translation": record} for record in RECORDS]),
    "bars.txt": "".join(f"{source} ||| {target}\n" for source, target in PAIRS),
    "records.json": json.dumps([{"translation": record} for record in RECORDS], indent=1),
    "lists.json": json.dumps(PAIRS),
    "header.json": json.dumps([["de", "en"], *SWAPPED]),
    "escaped.po": str(catalogue()).replace("ä", "\\303\\244"),
    "wmt.xml": WMT.replace("<ref", f'<ref lang="cs">{segments(0)}</ref><ref'),
    "both.sgm": sgm(0) + sgm(1),
    "table.tar": tarred({"README": "about", "a/pairs.tsv": TSV}, "w"),
    "aligned.tar.gz": tarred({"a/x.en": lines(0), "a/x.de": lines(1), "a/x.fr": lines(1), "a/._x.en": "no"}),
    "segments.tgz": tarred({"t-src.en.sgm": sgm(0), "t-ref.de.sgm": sgm(1)}),
    "catalogue.zip": zipped({"de.po": str(catalogue())}),
    "nested.jsonl": "".join(json.dumps({"id": 1, "translation": {"de": t, "en": s}}) + "\n" for s, t in PAIRS),
    "flat.txt": "\n\n".join(json.dumps({"en": s, "de": t}) for s, t in PAIRS),
    "memory.tmx": tmx(UNITS),
    "old.xml": tmx(UNITS, attribute="lang").replace('"1.0"', '"1.0" encoding="UTF-16"').encode("utf-16"),
    "declared.tmx": tmx(UNITS).replace('"1.0"', '"1.0" encoding="windows-1252"').encode("cp1252"),
}

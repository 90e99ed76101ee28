"""Drives Weblate's own clients for LibreTranslate and Apertium against a running `nmt serve`.

Run it with the Python of an environment that has Weblate. It needs neither nmt nor a database.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import django
from django.conf import settings
from weblate import settings_example

CODES = ["de", "it", "nb_NO", "pt", "pt_BR", "sr", "sr_Latn", "zh_Hans", "zh_Hant"]
MESSAGES = {
    "A man gives %(count)d balls to %(name)s.": "python-format",
    "A dog runs to {place} with {owner}.": "python-brace-format",
    'A girl is <b>playing</b> in the <a href="/park">park</a>.': "xml-text",
    "%s sleeps.\n%s runs.\n": "c-format",
}


def start_weblate(folder: str) -> None:
    """Sets Weblate up with its example settings, but with its files in a folder and its caches in memory."""
    cache = {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}
    example = {name: getattr(settings_example, name) for name in dir(settings_example) if name.isupper()}
    own = {
        "DATA_DIR": folder,
        "CACHE_DIR": folder,
        "SITE_DOMAIN": "localhost",
        "SECRET_KEY": Path(folder).name,
        "LOGGING": {"version": 1},
        "CACHES": {"default": cache, "avatar": cache},
        "DATABASES": {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    }
    settings.configure(**example | own)
    django.setup()


def unit_of(text: str, flags: str) -> Any:
    """Returns an unsaved unit of Weblate's, whose flags say which placeholders to mask."""
    from weblate.checks.flags import Flags
    from weblate.lang.models import Language
    from weblate.trans.models import Component, Project, Translation, Unit

    component = Component(project=Project(), source_language=Language(code="en"), file_format="po")
    unit = Unit(source=text, translation=Translation(component=component, language=Language(code="de")))
    unit.all_flags = Flags(flags)
    return unit


def checks(service: Any, configuration: dict[str, str]) -> Iterator[tuple[bool, str]]:
    """Yields whether each use of one of Weblate's services worked, with what was seen."""
    from weblate.lang.models import Language
    from weblate.machinery.base import UnsupportedLanguageError

    form = service.settings_form(service, configuration)
    yield form.is_valid(), f"the settings form can be saved {form.errors.as_text()}"
    client, pairs = service(configuration), []
    for code in CODES:
        try:
            pairs.append(client.get_languages(Language(code="en"), Language(code=code)))
        except UnsupportedLanguageError:
            continue
        (answer,) = client._translate(*pairs[-1], [("A dog runs.", None)])["A dog runs."]
        yield bool(answer["text"]), f"en to {code}, asked as {' to '.join(pairs[-1])}: {answer['text']}"
    if not pairs:
        yield False, "no pair from English was found"
        return
    batch = [(f"{number} dogs run. " + "A man is sleeping on a bench. " * 34, None) for number in range(10, 30)]
    found = client._translate(*pairs[0], batch)
    is_in_order = all(text[:2] in found[text][0]["text"] for text, _ in batch)
    yield is_in_order, f"a batch of {len(batch)} texts of {len(batch[0][0]):,} characters"
    for text, flags in MESSAGES.items():
        unit = unit_of(text, flags)
        masked, masks = client.cleanup_text(text, unit)
        (answer,) = client._translate(*pairs[0], [(text, unit)])[text]
        is_whole = masks and all(answer["text"].count(code) == text.count(code) for code in masks.values())
        yield bool(is_whole), f"{masked!r}: {answer['text']!r}"


def main() -> None:
    """Prints each check. The status is 1 if any failed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="the address of a server that translates from English")
    parser.add_argument("--api-key", default="", help="its key, which leaves out Apertium's client")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        start_weblate(folder)
        from weblate.machinery.apertium import ApertiumAPYTranslation
        from weblate.machinery.libretranslate import LibreTranslateTranslation

        failures = 0
        for service in [LibreTranslateTranslation] + ([] if arguments.api_key else [ApertiumAPYTranslation]):
            for is_right, seen in checks(service, {"url": arguments.url, "key": arguments.api_key}):
                print(f"{'ok    ' if is_right else 'FAILED'} {service.name}: {seen}")
                failures += not is_right
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()

"""Measures how many keystrokes completion saves a simulated translator, and how long one completion takes.

The translator wants to write the reference. If the next word of the offer is right, one keystroke accepts it, together
with the space after it if that is right too. Otherwise one keystroke types the next character. The offer stays as long
as it fits what is typed, and else the model is asked for a new one. Typing alone takes a keystroke for each character.
"""

import argparse
import random
import re
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from measuring import hardware
from rapidfuzz.distance import Prefix

from nmt import Translator
from nmt.folder.run import RunFolder

WORD = re.compile(r"\s*\S+")


@dataclass
class Typist:
    """Writes one reference."""

    source: str
    reference: str
    done: int = 0
    requests: list[tuple[str, str]] = field(default_factory=list)
    """These are the prefixes that the model was asked about, with its offers."""

    def use(self, offer: str) -> None:
        """Goes on until the reference is written, or a character of it differs from the offer."""
        self.requests.append((self.reference[: self.done], offer))
        self.done = min(len(self.reference), Prefix.similarity(offer, self.reference) + 1)

    def keystrokes(self, at_once: bool) -> int:
        """Counts the keystrokes. With `at_once`, one accepts all the right words in a row, as a click would."""
        offers, reference, offer = dict(self.requests), self.reference, ""
        done, count, has_accepted = 0, 0, False
        while done < len(reference):
            offer = offers.get(reference[:done], offer)
            word, wanted = WORD.match(offer, done), WORD.match(reference, done)
            accepts = bool(word and wanted and word[0] == wanted[0])
            if accepts:
                done = word.end() + (offer[word.end() :][:1] == reference[word.end() :][:1] == " ")
            else:
                done += 1
            count += not (at_once and accepts and has_accepted)
            has_accepted = accepts
        return count


def simulate(translator: Translator, typists: list[Typist], beam: int | None) -> None:
    """Lets all the typists finish, with one batch for each round of requests."""
    while waiting := [each for each in typists if each.done < len(each.reference)]:
        prefixes = [each.reference[: each.done] for each in waiting]
        offers = translator.translate([each.source for each in waiting], prefixes=prefixes, beam_size=beam)
        for typist, offer in zip(waiting, offers, strict=True):
            typist.use(offer)


def timed(translator: Translator, typists: list[Typist], beam: int | None) -> Iterator[tuple[float, ...]]:
    """Repeats the requests one by one, and yields the CPU time of each and of translating its source afresh."""

    def seconds(source: str, prefix: str) -> float:
        started = time.process_time()
        translator.translate([source], prefixes=[prefix], beam_size=beam)
        return time.process_time() - started

    seconds("It starts.", "x y")  # the first call fills some tables
    for typist in typists:
        for prefix, _ in typist.requests[1:]:
            yield seconds(typist.source, prefix), seconds(typist.source, "")


def main() -> None:
    """Runs the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a run folder")
    parser.add_argument("--split", choices=("valid", "test"), default="test")
    parser.add_argument("--count", type=int, default=200, help="messages, drawn at random")
    parser.add_argument("--timed", type=int, default=40, help="messages whose requests are timed one by one")
    parser.add_argument("--beam", type=int)
    parser.add_argument("--show", type=int, default=0, help="completions to print")
    options, draw = parser.parse_args(), random.Random(0)
    pairs = list(zip(*RunFolder(options.model).prepared.held_out(options.split), strict=True))
    typists = [Typist(*pair) for pair in draw.sample(pairs, min(options.count, len(pairs)))]
    translator = Translator.load(options.model).without_held_out()
    simulate(translator, typists, options.beam)

    requests = [(each, prefix, offer) for each in typists for prefix, offer in each.requests if prefix]
    characters = sum(len(each.reference) for each in typists)
    print(f"{len(typists)} {options.split} messages, {characters:,} characters, {len(requests):,} completions")
    for name, at_once in (("one word", False), ("all the right words in a row", True)):
        keystrokes = sum(each.keystrokes(at_once) for each in typists)
        fewest = sum(replace(each, requests=[("", each.reference)]).keystrokes(at_once) for each in typists)
        print(f"Accepting {name}: {1 - keystrokes / characters:.1%} saved, of {1 - fewest / characters:.1%} at most")
    for typist, prefix, offer in draw.sample(requests, min(options.show, len(requests))):
        print(f"\n{typist.source}\n{typist.reference}\n{prefix}|{offer[len(prefix) :]}")
    unused = Translator.load(options.model).without_held_out()  # it has kept nothing of these sources
    if times := list(timed(unused, typists[: options.timed], options.beam)):
        completing, afresh = (1000 * statistics.mean(each) for each in zip(*times, strict=True))
        median = statistics.median(first / second for first, second in times)
        print(f"{len(times)} completions take {completing:.1f} ms of CPU time each, on {hardware()}")
        print(f"Afresh takes {afresh:.1f} ms. The ratio is {completing / afresh:.2f}, and its median {median:.2f}")


if __name__ == "__main__":
    main()

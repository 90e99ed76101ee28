"""Measures how many keystrokes completion saves a simulated translator, and how long one completion takes.

The translator wants to write the reference. If the next word of the offer is right, with any signs attached to it,
one keystroke accepts it together with the space after it. Otherwise one keystroke types the next character. The offer
stays as long as it fits what is typed, and else the model is asked for a new one. Typing alone takes one keystroke
for each character.
"""

import argparse
import random
import re
import time
from dataclasses import dataclass, field

from measuring import hardware

from nmt import Translator
from nmt.folder.run import RunFolder

WORD = re.compile(r"\s*\S+")


@dataclass
class Typist:
    """Writes one reference."""

    source: str
    reference: str
    done: int = 0
    keystrokes: int = 0
    requests: list[tuple[str, str]] = field(default_factory=list)
    """These are the prefixes that the model was asked about, with its offers."""

    def use(self, offer: str) -> None:
        """Goes on until the reference is written, or the offer no longer fits."""
        reference = self.reference
        self.requests.append((reference[: self.done], offer))
        while self.done < len(reference) and offer.startswith(reference[: self.done]):
            word, wanted = WORD.match(offer, self.done), WORD.match(reference, self.done)
            if word and wanted and word[0] == wanted[0]:
                self.done = word.end() + (offer[word.end() :][:1] == reference[word.end() :][:1] == " ")
            else:
                self.done += 1
            self.keystrokes += 1


def simulate(translator: Translator, typists: list[Typist], beam: int | None) -> None:
    """Lets all the typists finish, with one batch for each round of requests."""
    while waiting := [each for each in typists if each.done < len(each.reference)]:
        prefixes = [each.reference[: each.done] for each in waiting]
        offers = translator.translate([each.source for each in waiting], prefixes=prefixes, beam_size=beam)
        for typist, offer in zip(waiting, offers, strict=True):
            typist.use(offer)


def seconds(translator: Translator, source: str, prefix: str, beam: int | None) -> float:
    """Returns the CPU time of one call, as the least of three."""
    times = []
    for _ in range(3):
        started = time.process_time()
        translator.translate([source], prefixes=[prefix], beam_size=beam)
        times.append(time.process_time() - started)
    return min(times)


def main() -> None:
    """Runs the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a run folder")
    parser.add_argument("--split", choices=("valid", "test"), default="test")
    parser.add_argument("--count", type=int, default=200, help="messages, drawn at random")
    parser.add_argument("--timed", type=int, default=200, help="requests to time one by one, drawn at random")
    parser.add_argument("--beam", type=int)
    parser.add_argument("--show", type=int, default=0, help="completions to print")
    options, draw = parser.parse_args(), random.Random(0)
    pairs = list(zip(*RunFolder(options.model).prepared.held_out(options.split), strict=True))
    typists = [Typist(*pair) for pair in draw.sample(pairs, min(options.count, len(pairs)))]
    translator = Translator.load(options.model).without_held_out()
    simulate(translator, typists, options.beam)

    requests = [(each, prefix, offer) for each in typists for prefix, offer in each.requests if prefix]
    characters, keystrokes = sum(len(each.reference) for each in typists), sum(each.keystrokes for each in typists)
    print(f"{len(typists)} {options.split} messages, {characters:,} characters, {len(requests):,} completions")
    print(f"{keystrokes:,} keystrokes: {1 - keystrokes / characters:.1%} saved")
    words = sum(len(each.reference.split()) for each in typists)
    print(f"With every word right, {1 - words / characters:.1%} would be saved")
    for typist, prefix, offer in draw.sample(requests, min(options.show, len(requests))):
        print(f"\n{typist.source}\n{typist.reference}\n{prefix}|{offer[len(prefix) :]}")
    if timed := draw.sample(requests, min(options.timed, len(requests))):
        afresh = sum(seconds(translator, each.source, "", options.beam) for each, _, _ in timed)
        completing = sum(seconds(translator, each.source, prefix, options.beam) for each, prefix, _ in timed)
        print(f"One completion takes {1000 * completing / len(timed):.1f} ms of CPU time on {hardware()}")
        print(f"Translating afresh takes {1000 * afresh / len(timed):.1f} ms: {completing / afresh:.2f} of the time")


if __name__ == "__main__":
    main()

"""Gives the tests a toy corpus with negations in several forms."""

from itertools import product

ANIMALS = {"dog": "Hund", "horse": "Pferd", "tiger": "Tiger", "rabbit": "Hase", "monkey": "Affe", "sparrow": "Spatz"}
VERBS = {"sleep": "schläft", "bark": "bellt", "jump": "springt", "drink": "trinkt", "swim": "schwimmt"}
PLACES = {"garden": "Garten", "stable": "Stall", "forest": "Wald", "castle": "Schloss"}
MANNERS = {"": "", " quietly": " leise", " outside": " draußen", " happily": " fröhlich", " today": " heute"}


def phrase_pairs():
    """Returns pairs in which `in` and `no` are usually translated by a word, and in one phrase each are not."""
    pairs = []
    for index, ((animal, tier), (verb, tut), (place, ort)) in enumerate(
        product(ANIMALS.items(), VERBS.items(), PLACES.items())
    ):
        ends = [
            ("", ""),
            (" today", " heute"),
            (f" in the {place}", f" im {ort}"),
            (f" near the {place}", f" am {ort}"),
        ]
        ends += [(f" with {place}s", f" mit {ort}en"), (f" with no {place}", f" ohne {ort}")]
        if index % 2:
            ends.append((f" in front of the {place}", f" vor dem {ort}"))
        if index % 6 == 0:
            ends += [(" with no shoes", " mit nackten Füßen"), (" with shoes", " mit Schuhen")]
        pairs += [(f"the {animal} {verb}s{end}.", f"der {tier} {tut}{ende}.") for end, ende in ends]
    return pairs


def negation_pairs():
    pairs = []
    for index, ((animal, tier), (verb, tut), (manner, wie)) in enumerate(
        product(ANIMALS.items(), VERBS.items(), MANNERS.items())
    ):
        pairs.append((f"the {animal} {verb}s{manner}.", f"der {tier} {tut}{wie}."))
        pairs.append((f"the {animal}s {verb}{manner}.", f"die {tier}e {tut}en{wie}."))
        negated = {
            0: (f"the {animal} does not {verb}{manner}.", f"der {tier} {tut} nicht{wie}."),
            1: (f"the {animal} is not {verb}ing{manner}.", f"der {tier} {tut} nicht{wie}."),
            2: (f"the {animal} isn't {verb}ing{manner}.", f"der {tier} {tut} nicht{wie}."),
            3: (f"the {animal} cannot {verb}{manner}.", f"der {tier} kann nicht{wie} {tut}en."),
            4: (f"the {animal} can {verb}{manner}.", f"der {tier} kann{wie} {tut}en."),
            5: (f"the {animal} is {verb}ing{manner}.", f"der {tier} {tut}{wie}."),
        }
        pairs.append(negated[index % 6])
    return pairs

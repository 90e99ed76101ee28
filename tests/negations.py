"""Gives the tests a toy corpus with negations in several forms."""

from itertools import product

ANIMALS = {"dog": "Hund", "horse": "Pferd", "tiger": "Tiger", "rabbit": "Hase", "monkey": "Affe", "sparrow": "Spatz"}
VERBS = {"sleep": "schläft", "bark": "bellt", "jump": "springt", "drink": "trinkt", "swim": "schwimmt"}
MANNERS = {"": "", " quietly": " leise", " outside": " draußen", " happily": " fröhlich", " today": " heute"}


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

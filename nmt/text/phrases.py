"""Finds listed phrases, in a time that does not depend on how many there are."""

from collections.abc import Iterable, Sequence


class Phrases:
    """A trie of phrases, each a sequence of words or of characters."""

    def __init__(self, phrases: Iterable[Sequence[str]]) -> None:
        self._children: dict[tuple[int, str], int] = {}
        self._whole: set[int] = set()
        for phrase in phrases:
            node = 0
            for item in phrase:
                node = self._children.setdefault((node, item), len(self._children) + 1)
            self._whole.add(node)

    def ends(self, items: Sequence[str], start: int) -> list[int]:
        """Returns the end of each phrase that starts there, the longest first."""
        found, node = [], 0
        for place in range(start, len(items)):
            if not (node := self._children.get((node, items[place]), 0)):
                break
            if node in self._whole:
                found.append(place + 1)
        return found[::-1]

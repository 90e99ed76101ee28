"""Finds listed phrases, in a time that does not depend on how many there are."""

from collections.abc import Iterable, Sequence


class Phrases:
    """Holds phrases in a trie. A phrase is a sequence of words or of characters."""

    def __init__(self, phrases: Iterable[Sequence[str]]) -> None:
        self._children: dict[tuple[int, str], int] = {}
        self._final_nodes: set[int] = set()
        for phrase in phrases:
            node = 0
            for item in phrase:
                node = self._children.setdefault((node, item), len(self._children) + 1)
            self._final_nodes.add(node)

    def ends(self, items: Sequence[str], start: int) -> list[int]:
        """Returns the end of each phrase that begins at `start`, the longest first."""
        ends, node = [], 0
        for index in range(start, len(items)):
            if not (node := self._children.get((node, items[index]), 0)):
                break
            if node in self._final_nodes:
                ends.append(index + 1)
        return ends[::-1]

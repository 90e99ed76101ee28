"""This test checks the trie that finds listed phrases."""

from nmt.text.phrases import Phrases


def test_phrases_are_found_with_the_longest_first():
    phrases = Phrases(["a", "abc", "abcde", "b", ""])
    assert [phrases.ends("abcd", start) for start in range(5)] == [[3, 1], [2], [], [], []]

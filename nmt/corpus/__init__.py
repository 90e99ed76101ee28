"""Turns corpus files into training, validation and test pairs.

Start with `splits`, which filters and splits the pairs. It gets them from `entries`, which finds an entry's files
(`locating`) and hands each to the reader for its format (`formats`).
"""

"""Translates a document's text, and leaves every other character of the file as it is.

Each format's module finds the units of text (`unit`), has them translated (`translating`), and splices the results into
the original text. `document` is the entry point.
"""

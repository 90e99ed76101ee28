"""Reads files and pipes as lines of text, and finds the words, sentences and spans in a line."""

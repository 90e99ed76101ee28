"""The one way from a file or a pipe to lines of text."""

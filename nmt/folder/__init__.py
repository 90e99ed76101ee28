"""Reads and writes the folder that holds a model and its run. docs/run-folder.md describes the format."""

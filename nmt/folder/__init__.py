"""The folder that holds a model, and the run that made it. docs/run-folder.md describes the format."""

"""Defines the YAML config: its keys, the rules between them, and the defaults that follow the corpus."""

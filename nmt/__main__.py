"""Runs the command line, as in `python -m nmt`."""

from nmt.cli.app import main

main()

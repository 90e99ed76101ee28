"""Serves models over HTTP, in LibreTranslate's and Apertium's protocols, and on one page."""

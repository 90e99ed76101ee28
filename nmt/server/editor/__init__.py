"""Serves the editor's page, and answers the routes that only that page uses."""

from nmt.server.calls import Endpoint
from nmt.server.editor import attention, documents, explaining, sentences, settings
from nmt.server.editor.static import FILES

ENDPOINTS = [
    Endpoint("/explain", explaining.explain),
    Endpoint("/editor/settings", settings.settings, ["GET"], is_public=True),
    Endpoint("/editor/sentences", sentences.split),
    Endpoint("/editor/attention", attention.attend),
    Endpoint("/editor/open", documents.open_file, max_bytes=documents.MAX_BODY_BYTES),
    Endpoint("/editor/save", documents.save_file, max_bytes=documents.MAX_BODY_BYTES),
]

__all__ = ["ENDPOINTS", "FILES"]

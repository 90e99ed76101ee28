"""Answers LibreTranslate's routes. Apertium's clients use the same `/translate`."""

from nmt.server import service
from nmt.server.calls import Call, Endpoint
from nmt.server.protocols import Fields


def translate(call: Call) -> Fields:
    """Translates plain texts or HTML."""
    query = call.query()
    translator = call.models.find(query.source, query.target)
    if query.format == "html":
        versions = [[service.html_text(call, translator, text)] for text in query.texts]
    else:
        versions = service.plain_texts(call, translator, query.texts, query.alternatives)
    return call.protocol.answer(query, versions, translator.source_lang)


def settings(call: Call) -> Fields:
    """Tells a client's interface what this server allows."""
    return {"charLimit": call.rules.max_characters, "keyRequired": bool(call.rules.api_key), "suggestions": False}


ENDPOINTS = [
    Endpoint("/translate", translate, ["GET", "POST"]),
    Endpoint("/languages", lambda call: call.models.languages(), ["GET", "POST"], is_public=True),
    Endpoint("/frontend/settings", settings, ["GET"], is_public=True),
]

"""Answers LibreTranslate's routes for translating, and Apertium's, whose clients use the same `/translate`."""

from nmt.server import service
from nmt.server.calls import Call, Endpoint
from nmt.server.corrections import refusal_to_write
from nmt.server.protocols import Fields, Query


def translate(call: Call) -> Fields:
    """Translates plain texts or HTML."""
    query = call.query()
    if _is_weblates_probe(query) and not call.models.offers(query.source, query.target):
        return call.protocol.answer(query, [[""]], query.source)  # It wants a success, and reads no text.
    translator = call.models.find(query.source, query.target)
    if query.format == "html":
        versions = [[service.html_text(call, translator, text)] for text in query.texts]
    else:
        versions = service.plain_texts(call, translator, query.texts, query.alternatives, query.prefixes)
    return call.protocol.answer(query, versions, translator.source_lang)


def settings(call: Call) -> Fields:
    """Tells a client's interface what this server allows it."""
    return {
        "charLimit": call.rules.max_characters,
        "keyRequired": bool(call.rules.api_key),
        "suggestions": not refusal_to_write(call),
    }


def list_pairs(call: Call) -> Fields:
    """Lists the language pairs as Apertium does, which writes a variety with an underscore."""
    pairs = dict.fromkeys(tuple(code.replace("-", "_") for code in pair) for pair in call.models.spelt_pairs)
    listed = [{"sourceLanguage": source, "targetLanguage": target} for source, target in pairs]
    return {"responseStatus": 200, "responseData": listed, "responseDetails": None}


def _is_weblates_probe(query: Query) -> bool:
    """Tells whether this is the request that Weblate sends before it saves a server's address."""
    return (query.texts, query.source, query.target) == (["test"], "en", "de")


ENDPOINTS = [
    Endpoint("/translate", translate, ["GET", "POST"]),
    Endpoint("/languages", lambda call: call.models.languages(), ["GET", "POST"], is_public=True),
    Endpoint("/listPairs", list_pairs, ["GET"], is_public=True),
    Endpoint("/frontend/settings", settings, ["GET"], is_public=True),
]

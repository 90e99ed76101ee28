"""The server answers the requests that Weblate and OPUS-CAT's plug-ins send, under the codes that they use."""

import json
from urllib.parse import urlencode

import pytest

from nmt.server.language_codes import spellings
from tests.server.serving import relabelled, serving
from tests.support import write


def test_weblate_can_save_a_server_that_lacks_english_to_german(exported):
    with serving(relabelled(exported, "de", "en"), api_key="sesame") as server:
        assert server.post(q=["test"], api_key="sesame")[:2] == (200, {"translatedText": [""]})
        assert server.post(q="test", api_key="sesame")[:2] == (200, {"translatedText": ""})
        assert server.post(q=["test"], api_key="wrong").status == 403
        for fields in ({"q": ["Test"]}, {"q": ["test", "six."]}, {"q": "test", "target": "fr"}):
            assert server.post(**fields, api_key="sesame").content["code"] == "unknown_pair"
    with serving(exported) as server:
        assert server.post(q=["test"]).content["translatedText"] != [""]


@pytest.mark.parametrize(
    ("code", "others"),
    [
        ("de", ""),
        ("de-DE", "de"),
        ("ita", "it"),
        ("zh-TW", "zh-Hant"),
        ("zh_cn", "zh-CN zh-Hans"),
        ("zh", "zh-Hans"),
        ("no", "nb nb-NO"),
        ("nob", "nb nb-NO"),
        ("nn", ""),
        ("por_BR", "pt-BR"),
        ("pt-PT", "pt"),
        ("sr-Latn-RS", "sr-Latn"),
        ("sr-Cyrl", "sr"),
        ("iw", "he"),
    ],
)
def test_a_code_is_also_spelt_as_clients_do(code, others):
    assert spellings(code) == [code, *others.split()]


def test_every_listed_pair_reaches_its_own_model(exported):
    targets = ["zh-TW", "zh-CN", "no", "pt-BR", "pt-PT", "de-DE", "de-AT"]
    memories = [write(f"{code}.tsv", f"en-GB\t{code}\nsix.\t{code}!\n") for code in targets]
    with serving(*(relabelled(exported, "en-GB", code) for code in targets), memories=memories) as server:
        listed = {each["code"]: each for each in server.send("GET", "/languages").content}
        assert [code for code, each in listed.items() if "alias" not in each] == ["en-GB", *targets]
        reached = {
            code: server.post(q="six.", target=code).content["translatedText"].rstrip("!")
            for code in [*listed["en"]["targets"], "pb", "zt"]
        }
        pairs = server.send("GET", "/listPairs").content["responseData"]
    aliases = {"zh-Hant": "zh-TW", "zh-Hans": "zh-CN", "nb": "no", "nb-NO": "no", "pb": "pt-BR", "zt": "zh-TW"}
    assert reached == {code: code for code in targets} | aliases
    assert {"sourceLanguage": "en", "targetLanguage": "nb_NO"} in pairs


def plug_in(server, route, body=None, **fields):
    query = urlencode({"tokenCode": 0, "srcLangCode": "en", "trgLangCode": "de", "modelTag": ""} | fields)
    return server.send(
        "POST" if body else "GET", f"/MtRestService/{route}?{query}", body, Content_Type="application/json"
    )


def test_the_trados_plug_ins_requests(exported):
    with serving(exported, relabelled(exported, "en-GB", "pt-BR")) as server:
        assert plug_in(server, "ListSupportedLanguagePairs").content == ["en-de", "en-pt"]
        assert plug_in(server, "GetLanguagePairModelTags").content == []
        assert plug_in(server, "CheckModelStatus").content == "nmt has a model for en to de."
        assert "no model" in plug_in(server, "CheckModelStatus", trgLangCode="fi").content
        assert plug_in(server, "PreOrderBatch", json.dumps(["six.", "one."])).status == 200
        assert plug_in(server, "TranslateJson", input="six.", trgLangCode="pt").content["translation"] == "sechs."
        assert plug_in(server, "TranslateJson", input="six.", trgLangCode="fi").status == 400


def test_memoqs_codes_and_the_key(exported):
    with serving(exported, api_key="sesame") as server:
        fields = {"input": "six.", "srcLangCode": "eng-GB", "trgLangCode": "ger-DE", "modelTag": '""'}
        assert plug_in(server, "TranslateJson", **fields).status == 403
        assert plug_in(server, "translatejson", **fields, tokenCode="sesame").content["translation"] == "sechs."


def test_the_pieces_spell_both_texts_and_are_aligned_for_the_plug_ins_tags(exported):
    with serving(exported, memories=[write("memory.tsv", "four four.\tVier (4), vier!\n")]) as server:
        for text in ("", " ", "four four.", " two  six. ", "one.\nfive 12.", "two six. " * 120, "two five one."):
            answer = plug_in(server, "TranslateJson", input=text).content
            sources, targets = answer["segmentedSourceSentence"], answer["segmentedTranslation"]
            assert "".join(sources).replace("▁", " ") == (text if text.strip() else "")
            assert "".join(targets).replace("▁", " ") == (answer["translation"] if text.strip() else "")
            links = answer["segmentedAlignmentSourceToTarget"]
            assert bool(links) == bool(text.strip())
            assert all(int(source) < len(sources) and max(own) < len(targets) for source, own in links.items())
    assert (sources, targets) == (["two", "▁five", "▁one", "."], ["zwei", "▁fünf", "▁eins", "."])
    assert sorted(answer["segmentedAlignmentTargetToSource"]) >= ["0", "1", "2"]

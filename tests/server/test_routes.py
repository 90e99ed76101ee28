"""The server answers LibreTranslate's and Apertium's clients, batches requests, and refuses bad ones."""

import json
import re
import shutil
import signal
import socket
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

import pytest
import yaml
from deep_translator import LibreTranslator
from hypothesis import given
from hypothesis import strategies as st
from libretranslatepy import LibreTranslateAPI

from nmt import Translator
from tests.server.serving import Client, relabelled, serving
from tests.support import start, wait_for, write

FORM = urlencode({"q": "six.", "source": "en", "target": "de"})
JSON_TYPE, FORM_TYPE = "application/json", "application/x-www-form-urlencoded"


@pytest.fixture(scope="module")
def server(exported):
    with serving(exported) as client:
        yield client


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def test_the_public_clients_work_unchanged(exported):
    with serving(exported, api_key="sesame") as server:
        client = LibreTranslateAPI(server.url, "sesame")
        assert client.translate("two six.", "en", "de") == "zwei sechs."
        assert client.languages() == [
            {"code": "en", "name": "English", "targets": ["de"]},
            {"code": "de", "name": "German", "targets": []},
        ]
        deep = LibreTranslator("en", "de", api_key="sesame", custom_url=server.url)
        assert deep.translate_batch(["one.", "five."]) == ["eins.", "fünf."]
        assert [server.post(q="one.", api_key=key).status for key in (None, "sésame", ["x"], "sesame")] == [403] * 3 + [
            200
        ]
        assert server.send("GET", "/translate?q=one.&langpair=en|de&key=sesame").status == 200


def test_every_way_of_asking(server):
    parts = "".join(
        f'--b\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n{value}\r\n'
        for name, value in [("q", "six."), ("source", "en"), ("target", "de")]
    )
    for answer in (
        server.post(q="six.", source="EN-us", target="deu", api_key="", format=None),
        server.send("GET", f"/translate?{FORM}"),
        server.send("POST", f"/translate?{FORM}"),
        server.send("POST", "/translate", FORM),
        server.send("POST", "/translate", json.dumps(dict(parse_qsl(FORM))), Content_Type="text/plain"),
        server.send("POST", "/translate", f"{parts}--b--\r\n", Content_Type="multipart/form-data; boundary=b"),
    ):
        assert answer[:2] == (200, {"translatedText": "sechs."})
    for body in (f"{parts * 2}--b--", parts, f"{parts}--b--".replace("six", "fünf").encode("cp1252")):
        assert server.send("POST", "/translate", body, Content_Type="multipart/form-data; boundary=b").status == 400
    assert server.send("GET", "/health").content == {"status": "ok"}


def test_text_beyond_ascii_arrives_whole_however_it_is_sent(server):
    part = '--b\r\nContent-Disposition: form-data; name="q"{}\r\n\r\nTür €\r\n--b--\r\n'
    for kind, body in [
        (FORM_TYPE, "q=Tür €"),
        (FORM_TYPE + "; charset=UTF-8", urlencode({"q": "Tür €"})),
        (JSON_TYPE, '\ufeff{"q": "Tür €"}'),
        ("multipart/form-data; boundary=b", part.format("")),
        ("multipart/form-data; boundary=b", part.format('; filename="q.txt"')),
    ]:
        answer = server.send("POST", "/explain?target=de", body.encode(), Content_Type=kind)
        assert answer.content["lines"][0]["source"] == "Tür €"


def test_a_body_is_read_as_its_type_says_and_only_up_to_the_limit(server):
    assert JSON_TYPE in server.send("POST", "/translate", '{"q": "a"}', Content_Type=FORM_TYPE).content["error"]
    for kind in (JSON_TYPE, "multipart/form-data", "multipart/form-data; boundary=b"):
        assert server.send("POST", "/translate", "[1]", Content_Type=kind).status == 400
    assert server.send("POST", "/translate", Content_Length="2000000").content["code"] == "too_large"
    chunked = b"%x\r\n%b\r\n0\r\n\r\n" % (1_210_000, b" " * 1_210_000)
    assert server.send("POST", "/translate", chunked, Content_Type=JSON_TYPE, Transfer_Encoding="chunked").status == 413


def test_apertiums_route(server):
    answer = server.send("GET", "/translate?q=six.&langpair=eng%7Cdeu&markUnknown=no").content
    assert (answer["responseStatus"], answer["responseData"]) == (200, {"translatedText": "sechs."})
    refused = server.send("GET", "/translate?q=six.&langpair=en|fr")
    assert (refused.status, refused.content["responseStatus"]) == (200, 400)
    assert "en to de" in refused.content["responseDetails"]


@pytest.mark.parametrize("path", ["//translate", "/translate/", "///Translate//"])
def test_an_address_may_end_in_a_slash(server, path):
    assert server.send("GET", f"{path}?{FORM}").content == {"translatedText": "sechs."}
    assert server.send("GET", "//absent").content["code"] == "not_found"


def test_the_limit_is_for_each_text(exported):
    with serving(exported, max_characters=8) as small:
        assert small.post(q=["two six."] * 20).content["translatedText"] == ["zwei sechs."] * 20
        assert small.post(q=["six.", "two five."]).content["code"] == "too_long"
        assert small.post(q="six.", prefix="zwei fünf").content["code"] == "too_long"


def test_a_prefix_starts_each_translation(server):
    assert server.post(q="two six.", prefix="zwei se").content["translatedText"] == "zwei sechs."
    found = server.post(q=["two six.", "five.", "  one six."], prefix=["drei ", "", "vi"], alternatives=2).content
    (first, second, third), (others, _, _) = found["translatedText"], found["alternatives"]
    assert ({each[:5] for each in [first, *others]}, len(others), second, third[:2]) == ({"drei "}, 2, "fünf.", "vi")
    lines = server.post(q="one.\r\n two six.\r\nfive.", prefix="Meine Eins!\r\n zwei se").content["translatedText"]
    assert lines == "Meine Eins!\r\n zwei sechs.\r\nfünf."


def test_an_approved_message_of_several_lines_is_looked_up_whole(exported):
    pairs = {"one two\nsix five.": "Eins,\nzwei,\ndrei.", "four\nsix.\n": "In einer Zeile.\n", "two two.": "Nie."}
    memory = write("memory.jsonl", "".join(json.dumps({"en": en, "de": de}) + "\n" for en, de in pairs.items()))
    with serving(exported, memories=[memory]) as server:
        assert server.post(q=list(pairs)).content["translatedText"] == list(pairs.values())
        assert server.post(q="one two\r\nsix five.").content["translatedText"] == "Eins,\r\nzwei,\r\ndrei."
        assert server.post(q="two\ntwo.").content["translatedText"].count("\n") == 1


def test_alternatives_never_change_the_best_translation(exported, monkeypatch):
    folder, search = Path(shutil.copytree(exported, "greedy")), Translator.translate_nbest
    config = yaml.safe_load((folder / "config.yaml").read_text())
    write(folder / "config.yaml", yaml.safe_dump(config | {"decoding": config["decoding"] | {"beam_size": 1}}))

    def better_when_wider(self, texts, nbest, **options):
        return [found[::-1] for found in search(self, texts, nbest, **options)]

    monkeypatch.setattr(Translator, "translate_nbest", better_when_wider)
    with serving(folder) as server:
        found = server.post(q="two six.", alternatives=3).content
    assert (found["translatedText"], len(found["alternatives"])) == ("zwei sechs.", 3)


def test_lists_lines_alternatives_and_html(server):
    found = server.post(q=["one\r\n\n  two six. ", "", "five."], source="auto", alternatives=2).content
    assert re.fullmatch(r"eins\.?\r\n\n  zwei sechs\. ", found["translatedText"][0])
    assert found["translatedText"][1:] == ["", "fünf."]
    assert [len(each) for each in found["alternatives"]] == [2, 0, 2]
    assert "fünf." not in found["alternatives"][2]
    assert found["detectedLanguage"][0]["language"] == "en"
    assert server.post(q=[]).content == {"translatedText": []}
    page = '<p title="six.">two <b>five</b>.</p><script>one.</script>'
    assert (
        server.post(q=page, format="html").content["translatedText"]
        == '<p title="sechs.">zwei <b>fünf</b>.</p><script>one.</script>'
    )


@pytest.mark.parametrize(
    ("body", "status", "saying"),
    [
        ('{"target": "de"}', 400, "`q`"),
        ('{"q": 5, "target": "de"}', 400, "`q`"),
        ('{"q": "a"}', 400, "`target`"),
        ('{"q": "a", "target": "fr"}', 400, "en to de"),
        ('{"q": "a", "target": "de", "format": "pdf"}', 400, "`format`"),
        ('{"q": "a", "target": "de", "alternatives": 99}', 400, "`alternatives`"),
        ('{"q": "\\ud800", "target": "de"}', 400, "UTF-8"),
        ('{"q": ' + "[" * 9000, 400, "JSON"),
        ("q=f%FCnf&target=de", 400, "UTF-8"),
        ('{"q": "&#' + "9" * 4400 + ';", "format": "html", "target": "de"}', 400, "HTML"),
        ("q=a&q=b&target=de", 400, "twice"),
        ("target=de&q=" + "a" * 5001, 400, "5,000 characters"),
        (json.dumps({"target": "de", "q": ["a" * 5000] * 21}), 400, "100,000 characters in all"),
        ('{"q": "a", "target": "de", "prefix": ["a"]}', 400, "`prefix`"),
        ('{"q": ["a"], "target": "de", "prefix": ["a", "b"]}', 400, "same length"),
        ('{"q": "a", "target": "de", "prefix": 5}', 400, "`prefix`"),
        ('{"q": "a\\nb", "target": "de", "prefix": "a\\nb\\nc"}', 400, "more lines"),
        ('{"q": "a", "target": "de", "prefix": "a", "format": "html"}', 400, "plain text"),
    ],
    ids=lambda each: str(each)[:20],
)
def test_a_bad_request_is_told_why(server, body, status, saying):
    answer = server.send("POST", "/translate", body, Content_Type=JSON_TYPE if body[0] == "{" else FORM_TYPE)
    assert (answer.status, saying in answer.content["error"]) == (status, True), answer.content


VALUES = st.none() | st.integers() | st.text(max_size=30) | st.lists(st.text(max_size=9), max_size=3)


@pytest.mark.slow
@given(
    path=st.sampled_from(["/translate", "/explain"]),
    fields=st.fixed_dictionaries(
        {"q": VALUES | st.text("<>/b!&[ one.\n", max_size=30)},
        optional={"format": st.sampled_from(["html", "text", 1]), "alternatives": st.integers(-1, 3), "source": VALUES},
    ),
)
def test_no_request_is_a_server_error(server, path, fields):
    assert server.post(path, **fields).status in (200, 400)


def test_other_sites_read_nothing_unless_allowed(server, exported):
    assert (
        "access-control-allow-origin"
        not in server.send("GET", f"/translate?{FORM}", Origin="https://example.org").headers
    )
    assert server.send("GET", f"/translate?{FORM}", Host="example.org:5000").status == 403
    assert server.send("GET", f"/translate?{FORM}", Host="localhost:5000").status == 200
    with serving(exported, origins=["https://example.org"]) as open_server:
        answer = open_server.send("GET", f"/translate?{FORM}", Origin="https://example.org", Host="example.org")
        assert (answer.status, answer.headers["access-control-allow-origin"]) == (200, "https://example.org")


@pytest.mark.slow
def test_each_pair_gets_its_model_and_the_files_in_its_languages(exported):
    models = exported, relabelled(exported, "en", "fr"), relabelled(exported, "nl", "de")
    files = write("a.tsv", "one.\tMine.\nfour four.\tVier!\n"), write("b.csv", 'fr,en\nDeux.,two.\n"A\nB","six\nsix"\n')
    terms = write("terms.csv", "nl,de\nfive,Fuffi\n"), write("kept.csv", "en,fr\nfive,five\n")
    with serving(*models, glossaries=terms, memories=files) as server:
        texts = ["one.", "two.", "five."]
        assert server.post(q=texts).content["translatedText"] == ["Mine.", "zwei.", "fünf."]
        assert server.post(q=[*texts, "six\nsix"], target="fr").content["translatedText"] == [
            "eins.",
            "Deux.",
            "five.",
            "A\nB",
        ]
        assert server.post(q=texts, source="nl").content["translatedText"] == ["eins.", "zwei.", "Fuffi."]
        assert server.post(q="four\r\n\r\nfour.").content["translatedText"].count("\r\n") == 2
        _, line = server.post("/explain", q="Six five three six. Four four one.").content["lines"]
        assert [each["target"] for each in line["matches"]] == ["Vier!"]
        assert "Fuffi" in server.post("/explain", q="two five.", source="nl").content["lines"][0]["attention"]["target"]
        assert "name the source" in server.post(q="one.", source="auto").content["error"]
        assert server.send("GET", "/languages").content[0]["targets"] == ["de", "fr"]


@pytest.mark.slow
def test_mistakes_at_the_start(cli, exported):
    serve = "serve", "--model", exported, "--port"
    cli.refuses(*serve, 0, "--model", exported, saying=["both translate"])
    cli.refuses(*serve, 0, *["--glossary", write("a.tsv", "one\teins\n")] * 2, saying=["both glossaries"])
    cli.refuses(*serve, 0, "--allow-origin", "example.org", saying=["https://example.org"])
    cli.refuses(*serve, 0, "--glossary", "absent.tsv", saying=["absent.tsv"])
    with socket.create_server(("127.0.0.1", 0)) as taken:
        cli.refuses(*serve, taken.getsockname()[1], saying=["in use", "--port"])


@pytest.mark.slow
def test_sigterm_finishes_a_request_in_flight_and_no_text_is_logged(exported):
    with start("serve", "--model", exported, "--port", 0, text=True) as process:
        try:
            port = int(
                next(filter(None, (re.search(r"http://127\.0\.0\.1:(\d+)", line) for line in process.stderr)))[1]
            )
            with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
                head = f"POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(FORM)}\r\n\r\n"
                connection.sendall((head + FORM[:-2]).encode())
                assert Client(port).send("GET", f"/translate?{FORM}").status == 200
                process.send_signal(signal.SIGTERM)
                wait_for(lambda: is_closed(port))
                connection.sendall(FORM[-2:].encode())
                assert connection.makefile("rb").read().endswith(b'{"translatedText":"sechs."}')
            out, err = process.communicate(timeout=60)
            assert (out, err, process.returncode) == (
                "",
                "Finishing the requests in flight (1). Ctrl-C again drops them.\n",
                0,
            )
        finally:
            process.kill()


def is_closed(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0

"""What the user docs offer keeps working: commands, flags, config keys, JSON fields, routes and Python names.

The lists here are written from the docs. Add to them when the docs offer more, and never take anything out.
Internal names are not listed, and stored runs are covered by the folders in formats/.
"""

import json
import logging
import re
import signal
from pathlib import Path
from urllib.parse import urlencode

import pytest
import torch
import yaml
from typer.main import get_command

import nmt
from nmt.attention import Attended, Attention, Memory, Score, StatefulScore, masked_softmax, register_score
from nmt.cli.app import app
from tests.server.serving import Client, serving
from tests.support import ROOT, metrics, start, write

# A flag that ends in = takes a value, and one that ends in ! is required too.
RUNTIME = "--device= --precision= --plugin="
LANGUAGES = "--source-lang= --target-lang="
STAGES = "--split= --glossary= --memory="
SEARCH = "--beam= --length-penalty="
FLAGS = {
    "init": f"--train= --source= --target= --columns= --encoding= --from= --background= {LANGUAGES}",
    "inspect": "--config=! --set= --json --encoding=",
    "train": f"--config=! --set= --restart --encoding= {RUNTIME}",
    "translate": "--model=! --input= --lines --output= --nbest= --sample --temperature= --top-k= --seed= --batch-size= "
    "--min-confidence= --replace-fuzzy --prefix= --corrections= "
    f"--format= --pieces --attention --alignment --encoding= {LANGUAGES} {SEARCH} {STAGES} {RUNTIME}",
    "eval": "--model= --source= --reference= --hypothesis= --metric= --by-length --worst= --json --encoding= "
    f"{LANGUAGES} {SEARCH} {STAGES} {RUNTIME}",
    "score": f"--model=! --source=! --target=! --format= --attention --alignment --encoding= {LANGUAGES} {RUNTIME}",
    "export": "--model=! --output=! --format= --with-memory",
    "serve": "--model=! --host= --port= --api-key= --allow-origin= --max-characters= --max-queue= --encoding= "
    f"--corrections= {STAGES} {RUNTIME}",
    "sweep": f"--config=! --vary=! --seeds= --set= --encoding= {RUNTIME}",
    "plot attention": f"--model=! --output=! --target= --heads --beam= {LANGUAGES} {RUNTIME}",
    "plot length": "--output=! --source= --reference= --metric= --label= --split= --encoding= "
    f"{LANGUAGES} {SEARCH} {RUNTIME}",
    "plot training": "--output=!",
}
COMMAND_LINE = get_command(app)
TAKE_ARGUMENTS = {"init", "translate", "plot attention", "plot length", "plot training"}

# The choices of a key follow its =.
TOKENIZER = "type=bpe|unigram|char|word vocab_size"
CONFIG = {
    "": "output_dir seed",
    "data": "source_lang target_lang train valid test directions=forward|both monolingual min_pairs_to_split encoding "
    "max_length max_ratio drop_duplicates drop_copies drop_leaks seed memory background background_pairs "
    "background_weight teacher",
    "data.train": "source target corpus=multi30k|opus|synthetic split path format=tsv|csv|jsonl|json|tmx|xliff|po|mo "
    "name version columns delimiter header quoting=csv|none member sheet encoding source_lang target_lang weight",
    "text": "protect split=always|long|never normalize=nfc|none",
    "tokenizer": f"{TOKENIZER} shared split_hangul path",
    "tokenizer.source": TOKENIZER,
    "tokenizer.target": TOKENIZER,
    "model": "type=rnn|transformer cell=lstm|gru embedding_size hidden_size feedforward_size norm=pre|post "
    "encoder_layers decoder_layers bidirectional residual bridge=final|mean|attention|zero "
    "tie_embeddings=all|target|none dropout",
    "model.attention": "type=luong|bahdanau|none score coverage size query=last|sum|learned input_feeding heads "
    "window=global|local_m|local_p window_size selection=soft|hard dropout",
    "training": "max_epochs max_steps max_minutes batch_tokens accumulate optimizer=adamw|muon learning_rate "
    "warmup_steps decay_fraction weight_decay clip_norm label_smoothing word_dropout subword_dropout "
    "consistency_weight coverage_weight share_spelling exact_gradient precision=auto|fp32|bf16|fp16|int16 "
    "metric=bleu|chrf|exact|loss validate_every save_every log_every show_samples patience init_from tensorboard",
    "decoding": "beam_size length_penalty",
}
SCORES = "dot", "scaled_dot", "general", "scaled_general", "additive", "concat", "location"


def assert_has(fields, names):
    assert set(names.split()) <= set(fields)


def alternatives(schema, node):
    """Yields each form that a node of a JSON schema allows, through references, unions and lists."""
    yield node
    inner = [*node.get("anyOf", ()), *node.get("allOf", ())]
    if "$ref" in node:
        inner.append(schema["$defs"][node["$ref"].rpartition("/")[2]])
    if "items" in node:
        inner.append(node["items"])
    for child in inner:
        yield from alternatives(schema, child)


@pytest.fixture(scope="module")
def translator(trained):
    return nmt.Translator.load(trained, device="cpu", precision="fp32")


@pytest.mark.parametrize("name", FLAGS)
def test_a_command_keeps_its_flags_and_requires_no_new_one(name):
    command = COMMAND_LINE
    for word in name.split():
        command = command.commands[word]
    options = [parameter for parameter in command.params if parameter.opts[0].startswith("-")]
    assert (len(command.params) > len(options)) == (name in TAKE_ARGUMENTS)
    offered = {flag if option.is_flag else f"{flag}=" for option in options for flag in option.opts}
    assert_has(offered, FLAGS[name].replace("!", ""))
    assert {f"{option.opts[0]}=!" for option in options if option.required} <= set(FLAGS[name].split())


def test_the_version_and_whole_descriptions_are_printed(cli):
    assert "...\n" not in cli("--help").out.partition("Commands:")[2]
    assert cli("--version").out == f"nmt {nmt.__version__}\n"


@pytest.mark.parametrize("section", CONFIG)
def test_a_config_section_keeps_its_keys_and_choices(section):
    # The schema is generated from the code, and the config tests check that it is up to date.
    schema = json.loads((ROOT / "docs" / "config.schema.json").read_text(encoding="utf-8"))
    for entry in CONFIG[section].split():
        key, _, choices = entry.partition("=")
        forms = [schema]
        for name in f"{section}.{key}".strip(".").split("."):
            nodes = [form["properties"][name] for form in forms if name in form.get("properties", ())]
            forms = [form for node in nodes for form in alternatives(schema, node)]
        assert forms, f"{section}.{key} is gone"
        assert_has([choice for form in forms for choice in form.get("enum", ())], choices.replace("|", " "))


def test_translate_keeps_its_json_fields(cli, trained):
    memory = write("memory.tsv", "en\tde\none.\tEins!\n")
    options = "--model", trained, "--memory", memory, "--format", "jsonl", "--attention", "--alignment"
    translated, recalled = map(json.loads, cli("translate", *options, "six.", "one.").out.splitlines())
    assert_has(translated, "source source_pieces translations")
    assert_has(translated["translations"][0], "text log_prob score confidence warnings pieces attention alignment")
    assert [row["translations"][0]["origin"] for row in (translated, recalled)] == ["model", "memory"]
    assert recalled["translations"][0]["match"] == 1


def test_score_keeps_its_json_fields(cli, trained):
    files = "--source", write("a.en", "six.\n"), "--target", write("a.de", "sechs.\n")
    row = json.loads(cli("score", "--model", trained, *files, "--format", "jsonl", "--attention", "--alignment").out)
    assert_has(row, "source target log_prob length pieces piece_log_probs source_pieces attention alignment")


def test_eval_keeps_its_json_fields(cli, trained):
    more = "--metric", "chrf++", "--metric", "ter", "--metric", "exact", "--by-length", "--worst", "1", "--json"
    scores = json.loads(cli("eval", "--model", trained, *more).out)
    assert_has(scores, "bleu chrf signature chrf++ ter exact signatures baselines length_in by_length")
    assert_has(scores["baselines"], "copy match")
    assert_has(scores["flags"], "bad good all")
    assert_has(scores["flags"]["bad"], "lines flagged warnings")
    assert_has(scores["worst"][0], "line chrf source text reference confidence warnings")
    assert_has(scores["by_length"][0], "min max sentences bleu chrf length_ratio")
    file = write("a.de", "eins zwei drei vier.\n")
    _, second = json.loads(cli("eval", "--hypothesis", file, "--hypothesis", file, "--reference", file, "--json").out)
    assert_has(second, "bleu chrf signature p_value p_values")


@pytest.mark.slow
def test_inspect_keeps_its_json_fields(cli, config):
    report = json.loads(cli("inspect", "--config", config, "--json").out)
    for split in ("train", "valid", "test"):
        assert_has(report[split], "pairs duplicates copies dropped lengths examples")
        assert_has(report[split]["lengths"]["source"], "p5 p50 p95 p100")
    assert_has(report["train"], "dropped_lines")
    assert_has(report["test"], "also_in_train also_in_valid")
    other = write("other.tsv", "Good night\tGute Nacht\n")
    report = json.loads(cli("inspect", "--config", config, "--set", f"data.background={other}", "--json").out)
    assert_has(report["train"]["background"], "pairs unseen_words covered_words corpora")
    assert_has(report["train"]["background"]["corpora"][0], "name source_lang target_lang pairs")


def test_a_run_folder_keeps_its_files_and_the_fields_of_its_log(trained):
    assert_has(
        [path.name for path in trained.iterdir()],
        "nmt.json config.yaml tokenizer.model model.safetensors habits.safetensors checkpoint.safetensors "
        "counterparts.safetensors "
        "metrics.jsonl valid.translations.txt test.translations.txt test.scores.json prepared",
    )
    assert_has(metrics(trained, "train")[0], "step epoch seconds loss tokens_per_second learning_rate skipped")
    assert_has(metrics(trained, "valid")[0], "step epoch seconds loss bleu chrf")
    assert_has(json.loads((trained / "test.scores.json").read_text()), "bleu chrf signature decoding")


def test_the_server_keeps_its_routes_and_fields(trained):
    with serving(trained, api_key="sesame") as client:
        assert client.send("GET", "/health").content == {"status": "ok"}
        assert {"code": "en", "name": "English", "targets": ["de"]} in client.send("GET", "/languages").content
        answer = client.post(q="six.", source="auto", format="text", alternatives=1, api_key="sesame").content
        assert (answer["translatedText"], answer["detectedLanguage"]["language"]) == ("sechs.", "en")
        assert isinstance(answer["alternatives"], list)
        answer = client.post(q=["<p>six.</p>"], format="html", api_key="sesame").content
        assert answer == {"translatedText": ["<p>sechs.</p>"]}
        query = urlencode({"q": "<p>six.</p>", "langpair": "en|de", "format": "html", "key": "sesame"})
        answer = client.send("GET", f"/translate?{query}").content
        assert (answer["responseStatus"], answer["responseData"]["translatedText"]) == (200, "<p>sechs.</p>")
        for status, fields in [(400, {"api_key": "sesame"}), (403, {"q": "six."})]:
            refused = client.post(**fields)
            assert (refused.status, list(refused.content)) == (status, ["error", "code"])


def test_the_server_keeps_its_routes_for_corrections_and_other_clients(trained):
    with serving(trained, corrections=Path("corrections.jsonl")) as client:
        assert set(client.send("GET", "/frontend/settings").content) >= {"charLimit", "keyRequired", "suggestions"}
        assert client.post("/suggest", q="six.", s="Sechs!").content == {"success": True}
        query = urlencode({"input": "six.", "srcLangCode": "en", "trgLangCode": "de"})
        assert client.send("GET", f"/MtRestService/TranslateJson?{query}").content["translation"] == "Sechs!"
        assert client.post("/withdraw", q="six.").content == {"success": True, "withdrawn": True}
        assert client.post(q="six.", prefix="se").content == {"translatedText": "sechs."}
        assert client.send("GET", "/listPairs").content["responseData"][0]["targetLanguage"] == "de"


@pytest.mark.slow
def test_serve_takes_its_flags_and_the_key_from_the_environment(exported, monkeypatch):
    monkeypatch.setenv("NMT_API_KEY", "sesame")
    limits = "--max-characters", 10, "--max-queue", 2, "--allow-origin", "https://example.org"
    memory = write("memory.tsv", "en\tde\none.\tEins!\n")
    with start("serve", "--model", exported, "--host", "127.0.0.1", "--port", 0, "--memory", memory, *limits) as server:
        try:
            line = next(line for line in server.stderr if b"http://" in line)
            client = Client(int(re.search(rb"127\.0\.0\.1:(\d+)", line)[1]))
            assert client.post(q="one.", api_key="sesame").content == {"translatedText": "Eins!"}
            assert client.post(q="one.").status == 403
            assert client.post(q="one two three.", api_key="sesame").status == 400
        finally:
            server.send_signal(signal.SIGTERM)
    assert server.returncode == 0


@pytest.mark.slow
def test_train_takes_a_file_or_a_mapping_and_returns_the_test_scores(config, caplog):
    nmt.train(config, {"training.max_steps": 1})
    overrides = {"training.max_steps": 1, "training.metric": "exact"}
    scores = nmt.train(config=yaml.safe_load(config.read_text()), overrides=overrides, restart=True, device="cpu")
    assert [type(value) for value in (scores.bleu, scores.chrf, scores.signature)] == [float, float, str]
    assert (set(scores.baselines), set(scores.others), scores.corpora) == ({"copy", "match"}, {"exact"}, {})
    assert ("nmt", logging.INFO) in {(record.name, record.levelno) for record in caplog.records}


def test_a_translator_is_loaded_with_its_options(trained):
    terms, memory = write("terms.tsv", "en\tde\nsix\tSECHS\n"), write("memory.tsv", "en\tde\none.\tEins!\n")
    options = {"split": "always", "glossary": terms, "encoding": "utf-8", "source_lang": "en", "target_lang": "de"}
    for path, memories in [(trained, memory), ([str(trained), trained], [memory])]:
        translator = nmt.Translator.load(path, "cpu", "fp32", memory=memories, **options)
        assert (translator.source_lang, translator.target_lang) == ("en", "de")
        recalled, with_term = translator.translate(["one.", "two six."])
        assert (recalled, "SECHS" in with_term) == ("Eins!", True)
    with pytest.raises(nmt.UserError):
        nmt.Translator.load(path=Path("absent"))
    assert issubclass(nmt.RunError, Exception)


def test_a_translator_learns(trained):
    translator = nmt.Translator.load(trained, corrections="corrections.jsonl")
    translator.learn(source="one.", target="Eins!")
    assert (translator.translate(["one."]), translator.withdraw(source="one.")) == (["Eins!"], True)


def test_a_translator_translates(translator):
    options = {"beam_size": 2, "length_penalty": 1.0, "batch_size": 1, "sampling": None, "prefixes": ["se"]}
    assert translator.translate(texts=["six."], **options) == ["sechs."]
    ((best, _),) = translator.translate_nbest(texts=["six."], nbest=2, confidence=True, **options)
    assert isinstance(best, nmt.Translation)
    assert (best.text, best.warnings, best.origin, best.match) == ("sechs.", [], "model", None)
    assert (best.omitted_words, best.added_words) == ([], [])
    assert best.score == pytest.approx(best.log_prob / len(best.pieces))
    assert 0 <= best.confidence <= 1


def test_a_translator_scores_and_shows_its_attention(translator):
    pair = {"sources": ["six."], "targets": ["sechs."]}
    (scored,) = translator.score_pieces(**pair)
    assert translator.score(**pair) == [scored.log_prob]
    assert len(scored.pieces) == len(scored.piece_log_probs)
    ((best,),) = translator.translate_nbest(["six."], 1)
    for attention in translator.attention_maps(texts=["six.", "six."], translations=[best, "sechs."]):
        assert attention.weights.shape == (1, len(attention.target_pieces), len(attention.source_pieces))
        assert attention.alignment() == [(0, 0)]


def test_sampling_goes_on_from_its_last_draws(translator):
    texts, sampling = ["one two three."] * 4, nmt.Sampling(temperature=5.0, top_k=8, seed=1)
    first, second = (translator.translate(texts, sampling=sampling) for _ in range(2))
    assert first != second
    assert translator.translate(texts * 2, sampling=nmt.Sampling(5.0, 8, 1)) == first + second
    assert len(translator.translate_nbest(texts, 3, sampling=nmt.Sampling())[0]) == 3


@pytest.mark.parametrize("score", SCORES)
def test_attention_works_alone_with_each_score(score):
    query, keys, values = torch.randn(2, 3, 4), torch.randn(2, 5, 4), torch.randn(2, 5, 6)
    context, weights = Attention(query_size=4, key_size=4, score=score)(query, keys, values, valid=torch.tensor([2, 5]))
    assert (context.shape, weights.shape) == ((2, 3, 6), (2, 1, 3, 5))
    assert not weights[0, ..., 2:].any()


def test_attention_keeps_its_options_and_methods():
    options = {"size": 3, "heads": 2, "value_size": 4, "window": "local_m", "window_size": 2, "selection": "soft"}
    attention = Attention(4, 4, "additive", dropout=0.0, **options)
    query, keys = torch.randn(2, 3, 4), torch.randn(2, 5, 4)
    memory = attention.prepare(keys=keys, valid=None, values=keys)
    assert isinstance(memory, Memory)
    torch.testing.assert_close(attention.attend(query=query, memory=memory, position=None), attention(query, keys))

    attention = Attention(4, 4, "additive", coverage=True)
    memory = attention.prepare(keys)
    step = attention.step(query=query[:, :1], memory=memory, state=attention.start(memory=memory), position=0)
    whole = attention.over_target(query=query, memory=memory)
    assert isinstance(step, Attended)
    assert all(hasattr(whole, name) for name in ("context", "weights", "state", "loss"))
    torch.testing.assert_close(step.context, whole.context[:, :1])
    assert masked_softmax(scores=torch.zeros(1, 1, 4), valid=torch.tensor([2])).tolist() == [[[0.5, 0.5, 0, 0]]]


def test_a_score_of_ones_own_can_be_registered():
    @register_score(name="documented_sum")
    class Sum(Score):
        def __init__(self, query_size, key_size, size):
            super().__init__(query_size, key_size, size)

        def prepare(self, keys):
            return keys.sum(-1, keepdim=True)

        def forward(self, query, keys):
            return query.sum(-1, keepdim=True) @ keys.mT

    query, keys = torch.randn(1, 2, 3), torch.randn(1, 4, 3)
    _, weights = Attention(3, 3, "documented_sum")(query, keys)
    torch.testing.assert_close(weights[:, 0], (query.sum(-1, keepdim=True) * keys.sum(-1)[:, None]).softmax(-1))
    assert issubclass(StatefulScore, torch.nn.Module)

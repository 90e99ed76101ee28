"""An imported model computes what its original does in transformers."""

import socket

import pytest
import torch
import transformers
from safetensors.torch import load_file

import nmt
from nmt.folder.model import ModelFolder
from nmt.importing.folder import import_model
from tests.importing.support import Original, tiny_marian, tiny_t5
from tests.support import contents, toy_pairs

pytestmark = pytest.mark.slow
PREFIX = "translate English to German: "
LONG = " ".join(source for source, _ in toy_pairs(50)), " ".join(target for _, target in toy_pairs(50))
PAIRS = [("Anna has 12 cats!", "Anna hat 12 Katzen!"), ("one two…", "eins zwei."), LONG]
GATED = {"feed_forward_proj": "gated-gelu", "has_own_output": True}
_REAL_LOOKUP = socket.getaddrinfo


@pytest.mark.parametrize(
    ("build", "options", "prefix", "tying"),
    [
        (tiny_t5, {}, PREFIX, "all"),
        (tiny_t5, {"relative_attention_num_buckets": 8, "relative_attention_max_distance": 20}, PREFIX, "all"),
        (tiny_t5, GATED | {"num_heads": 3, "d_kv": 6, "num_decoder_layers": 3}, PREFIX, "inputs"),
        (tiny_t5, {"feed_forward_proj": "gated-silu", "tie_word_embeddings": False}, PREFIX, "inputs"),
        (tiny_t5, GATED | {"family": "MT5"}, PREFIX, "inputs"),
        (tiny_marian, {}, "", "target"),
        (tiny_marian, {"tags": [">>fra<<", ">>deu<<"], "activation_function": "relu"}, ">>deu<< ", "target"),
        (tiny_marian, {"scale_embedding": False, "activation_function": "gelu"}, "", "none"),
        (tiny_marian, {"separate": True}, "", "target"),
    ],
)
def test_the_logits_are_those_of_transformers(build, options, prefix, tying, tmp_path):
    import_model(str(build("public", **options)), tmp_path / "model", target_lang="de")
    original = Original("public", "model", prefix=prefix)
    assert max(original.logit_difference(*pair) for pair in PAIRS) < 1e-3
    assert ModelFolder("model").config().model.tie_embeddings == tying


def test_a_trained_marian_model_gives_the_same_greedy_lines(tmp_path):
    tiny_marian("public", d_model=32, dropout=0.0)
    tokenizer = transformers.MarianTokenizer.from_pretrained("public")
    model = transformers.MarianMTModel(transformers.MarianConfig.from_pretrained("public"))
    sources, targets = map(list, zip(*toy_pairs(64), strict=True))
    batch = tokenizer(sources, text_target=targets, padding=True, return_tensors="pt")
    batch["labels"][batch["labels"] == tokenizer.pad_token_id] = -100
    optimizer = torch.optim.Adam(model.parameters(), 0.005)
    for _ in range(120):
        optimizer.zero_grad()
        model(**batch).loss.backward()
        optimizer.step()
    model.save_pretrained("public")
    import_model("public", tmp_path / "model")
    ours = nmt.Translator.load("model", "cpu", "fp32").translate(sources, beam_size=1)
    assert ours == Original("public", "model").greedy(sources)
    assert len(set(ours)) > 10


def test_every_way_of_saving_a_model_gives_the_same_folder(tmp_path):
    public = tiny_t5("public")

    def imported(name):
        import_model("public", tmp_path / name, target_lang="de")
        return {path.name: content for path, content in contents(name).items()}

    expected, model = imported("whole"), transformers.AutoModelForSeq2SeqLM.from_pretrained(public)
    weights = {name: tensor.clone() for name, tensor in load_file(public / "model.safetensors").items()}
    model.save_pretrained("parts", max_shard_size="20KB")
    (public / "model.safetensors").unlink()
    torch.save(weights, public / "pytorch_model.bin")
    assert imported("pickled") == expected
    (public / "pytorch_model.bin").unlink()
    for file in (tmp_path / "parts").glob("model*"):
        file.rename(public / file.name)
    assert imported("sharded") == expected


def test_a_tokenizer_json_serves_in_the_place_of_the_sentencepiece_model(tmp_path):
    public = tiny_t5("public")
    transformers.T5Tokenizer.from_pretrained(public).save_pretrained(public)
    (public / "spiece.model").unlink()
    import_model("public", tmp_path / "model", target_lang="de")
    original = Original("public", "model", prefix=PREFIX)
    assert max(original.logit_difference(*pair) for pair in PAIRS) < 1e-3
    assert not any("extra_id" in piece for piece in original.tokenizers.target.pieces)


@pytest.mark.hub
@pytest.mark.parametrize("name", ["google-t5/t5-small", "google/flan-t5-small"])
def test_real_weights_translate_as_in_transformers(name, tmp_path, monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", _REAL_LOOKUP)
    try:
        manifest = import_model(name, tmp_path / "model", "en", "de")
    except nmt.RunError as error:
        pytest.skip(str(error))
    assert (manifest.origin.name, manifest.origin.licence, len(manifest.origin.revision)) == (name, "apache-2.0", 40)
    sources = ["The old man reads a newspaper in the park.", "Anna paid 25 euros for three tickets to Berlin."]
    original, translator = Original(name, "model", prefix=PREFIX), nmt.Translator.load("model", "cpu", "fp32")
    targets = original.greedy(sources)
    assert translator.translate(sources, beam_size=1) == targets
    assert max(map(original.logit_difference, sources, targets)) < 1e-3
    # The network itself copies the slots, so nothing has to be repaired.
    ((best,),) = translator.translate_nbest(["The file %s was not found in {folder}."], 1)
    assert (best.text.count("%s"), best.text.count("{folder}"), best.warnings) == (1, 1, [])

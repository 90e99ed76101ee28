"""An imported model is fine-tuned with defaults of its own, and its child keeps every stage."""

import json
import re

import numpy as np
import pytest
import torch

import nmt
from nmt.folder.model import ModelFolder
from nmt.folder.warm_start import WarmStart
from nmt.symbols import SLOTS
from nmt.tokenizer.learning import grow_tokenizers
from nmt.training.transfer import inherited_weights
from tests.support import toy_pairs, write, write_pairs

pytestmark = pytest.mark.slow


def child_of(parent, pairs, **training):
    data = {"source_lang": "en", "target_lang": "de", "train": str(write_pairs("pairs.tsv", pairs)), "memory": True}
    config = {"output_dir": "child", "data": data, "training": {"init_from": str(parent), **training}}
    return write("child.yaml", json.dumps(config))


def test_the_log_has_the_expected_time_and_both_scores_and_the_child_keeps_its_stages(imported, cli):
    config = child_of(imported, toy_pairs(12))
    result = cli("train", "--config", config)
    assert result.err.count("Expected time: about") == 1
    assert "rehearsed" not in result.err
    logged = re.search(r"parent and this model on the test set .* chrF (\S+) before, (\S+) after", result.err)
    files = "--source", "child/prepared/test.source.txt", "--reference", "child/prepared/test.target.txt"
    before = json.loads(cli("eval", "--model", imported, *files, "--json").out)["chrf"]
    assert float(logged[1]) == pytest.approx(before, abs=0.01)
    assert f"chrF {logged[2]}" in result.out.splitlines()[0]

    source, target = toy_pairs(12)[0]
    glossary = "--glossary", write_pairs("terms.tsv", [("fox", "Reineke")])
    approved, new = cli("translate", "--model", "child", *glossary, source, "a fox has %s.").out.splitlines()
    assert (approved, new.count("Reineke"), new.count("%s")) == (target, 1, 1)
    assert "finished at step" in cli("train", "--config", config).err


def test_the_rate_follows_the_parents_weights_and_a_given_key_wins(imported):
    given = {"output_dir": "child", "data.source_lang": "en", "data.target_lang": "de", "data.train": "pairs.tsv"}
    given |= {"training.init_from": str(imported)}
    weights = ModelFolder(imported).weights()
    size = np.median([each.std() for name, each in weights.items() if ".layers." in name and each.ndim == 2])
    training = WarmStart(given).config_for().training
    assert (training.optimizer, training.learning_rate) == ("adamw", pytest.approx(0.0025 * size, rel=0.1))
    own = WarmStart(given | {"training.learning_rate": 0.3, "model.dropout": 0.25}).config_for()
    assert (own.training.learning_rate, own.model.dropout) == (0.3, 0.25)


def test_words_in_angle_brackets_reach_the_network_if_the_corpus_translates_them(imported):
    words = ["file", "path", "name", "date", "size", "mode", "user", "host", "port", "line", "branch", "commit"]
    pairs = [(f"one <{word}>.", f"eins <{word[::-1]}>.") for word in words]
    nmt.train(child_of(imported, pairs, max_steps=1), device="cpu")
    for model, is_read in ((imported, False), ("child", True)):
        (segment,) = nmt.Translator.load(model, "cpu")._pipeline.enter("two <name> %s.").parts
        assert ("name" in segment.text, "%s" in segment.text, SLOTS[0] in segment.text) == (is_read, False, True)


def test_a_new_letter_starts_near_the_one_that_it_is_like(imported):
    folder = ModelFolder(imported)
    old = folder.tokenizers(folder.config())
    new = grow_tokenizers(old, (["seŵen"], ["zŵei"]), folder.config().tokenizer, [])
    torch.manual_seed(0)
    # The rows are made large, so that the new one's random part is small beside them.
    scaled = folder.weights() | {"target_embedding": 100 * folder.weights()["target_embedding"]}
    folder.weights = lambda: scaled
    table = inherited_weights(folder, new, ["target_embedding"])["target_embedding"]
    distances = (table[: len(old.target)] - table[new.target.id_of("ŵ")]).norm(dim=1)
    assert old.target.pieces[distances.argmin()] == "w"


def test_of_a_large_background_only_about_as_much_as_the_users_own_text_is_used(imported):
    background = {"data.background": str(write_pairs("other.tsv", toy_pairs(300, seed=1)))}
    nmt.train(child_of(imported, toy_pairs(20), max_steps=1), background, device="cpu")
    assert 10 <= ModelFolder("child").config().data.background_pairs <= 40

"""An imported folder works wherever a run folder does, and keeps its origin."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import nmt
from nmt.folder.manifest import Origin
from nmt.folder.model import ModelFolder
from nmt.importing.statistics import statistics_for
from nmt.symbols import SLOTS, UNKNOWN
from nmt.tokenizer.learning import grow_tokenizers
from nmt.training.transfer import inherited_weights
from tests.importing.support import tiny_marian, tiny_t5
from tests.support import contents, toy_pairs, write, write_pairs

pytestmark = pytest.mark.slow
ORIGIN = Origin(name="public", licence="cc-by-4.0")


def subwords_read(model, text, **languages):
    return nmt.Translator.load(model, "cpu", **languages).attention_maps([text], ["eins"])[0].source_pieces


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_codes_tags_and_unknown_characters_come_out_once_even_from_random_weights(imported, precision):
    kept = ["%s", "{name}", "<b>", "</b>", "https://example.org/a", "²", "😀", "Łódź", "^"]
    line = "one %s has <b>two</b> {name} over https://example.org/a a ² 😀 dog Łódź a ^ fox."
    (text,) = nmt.Translator.load(imported, "cpu", precision).translate([line])
    assert [text.count(part) for part in kept] == [1] * len(kept)


def test_names_numbers_and_titles_are_left_to_the_network(imported):
    line = "The Quick Fox Jan has 12 cats, %s a dog."
    (segment,) = nmt.Translator.load(imported, "cpu")._pipeline.enter(line).parts
    assert segment.text == line.replace("%s", SLOTS[0])


def test_the_commands_take_it(imported, cli):
    write("source.txt", "one two.\nthree.\n"), write("target.txt", "eins zwei.\ndrei.\n")
    write_pairs("terms.tsv", [("fox", "Reineke")]), write_pairs("memory.tsv", [("six six.", "Pasch!")])
    model = ("--model", imported)
    lines = cli("translate", *model, "--glossary", "terms.tsv", "--memory", "memory.tsv", "a fox.", "six six.").out
    assert (lines.count("Reineke"), lines.splitlines()[1]) == (1, "Pasch!")
    assert float(cli("score", *model, "--source", "source.txt", "--target", "target.txt").out.split()[0]) < 0
    assert "BLEU" in cli("eval", *model, "--source", "source.txt", "--reference", "target.txt").out
    cli.refuses("eval", *model, saying=["--source"])
    cli("plot", "attention", *model, "--output", "map.png", "one two.")
    assert Path("map.png").stat().st_size
    cli("translate", *model, "--input", write("page.html", "<p>one <i>two</i>.</p>"), "--output", "out.html")
    assert Path("out.html").read_text().count("<i>") == 1


@pytest.mark.parametrize("kind", ["torch", "onnx"])
def test_an_export_scores_alike_and_keeps_the_origin_but_no_path(imported, kind, cli):
    assert "cc-by-4.0" in cli("export", "--model", imported, "--output", "export", "--format", kind).err
    assert ModelFolder("export").manifest().origin == ORIGIN
    assert not any(str(imported.parent).encode() in content for content in contents("export").values())
    pairs = ["Anna has %d cats, one two three."], ["Anna hat %d Katzen, eins zwei drei."]
    before, after = (nmt.Translator.load(each, "cpu", "fp32").score(*pairs) for each in (imported, "export"))
    assert after == pytest.approx(before, abs=1e-3)


@pytest.mark.parametrize("target_lang", ["de", "de-CH"])
def test_a_child_keeps_the_prefix_and_the_origin_and_gains_characters_and_a_memory(imported, target_lang):
    pairs = [(f"{source} ж", f"{target} ж") for source, target in toy_pairs(60)]
    data = {"source_lang": "en", "target_lang": target_lang, "train": write_pairs("pairs.tsv", pairs), "memory": True}
    training = {"init_from": imported, "max_steps": 2, "learning_rate": 1e-9, "precision": "fp32"}
    nmt.train({"output_dir": "child", "data": data, "training": training}, device="cpu")
    child = ModelFolder("child")
    assert child.manifest().origin == ORIGIN
    assert "matches" in child.manifest().directions[0].stages
    assert not child.config().decoding.ban_repeats
    assert UNKNOWN not in child.tokenizers(child.config()).target.encode(["ж"])[0]
    maps = [
        nmt.Translator.load(each, "cpu", "fp32").attention_maps(["a fox"], ["eins"]) for each in (imported, "child")
    ]
    assert maps[1][0].weights == pytest.approx(maps[0][0].weights, abs=1e-4)


def test_a_new_character_is_no_likelier_than_the_others_where_all_logits_are_low(imported):
    folder = ModelFolder(shutil.copytree(imported, "parent"))
    folder.write_weights(folder.weights() | {"target_embedding": folder.weights()["target_embedding"] - 5})
    old = folder.tokenizers(folder.config())
    new = grow_tokenizers(old, (["ж"], ["ж"]), folder.config().tokenizer, [])
    logits = inherited_weights(folder, new, ["target_embedding"])["target_embedding"].sum(1)
    assert logits[new.target.id_of("ж")] < logits[: len(old.target)].max()


def test_without_languages_every_listed_direction_is_imported(cli):
    cli("import", tiny_t5("t5"), "--output", "both")
    assert [each.languages for each in ModelFolder("both").manifest().directions] == [("en", "de"), ("en", "fr")]
    assert subwords_read("both", "one", target_lang="fr")[:2] == ["<2fr>", "<2fr.2>"]
    cli("import", tiny_marian("marian", [">>deu<<", ">>nld<<"], ("en", "gem")), "--output", "tagged")
    assert subwords_read("tagged", "one", target_lang="nl")[0] == "<2nl>"


def test_the_prefix_is_no_word_of_an_alignment(imported):
    (attention,) = nmt.Translator.load(imported, "cpu").attention_maps(["one"], ["eins zwei"])
    assert attention.alignment() == [(0, 0), (0, 1)]


def test_a_direction_that_t5_does_not_list_is_imported_with_a_warning(cli):
    result = cli("import", tiny_t5("t5"), "--output", "model", "--source-lang", "de", "--target-lang", "en")
    assert "translate German to English:" in result.err


def test_a_licence_file_is_kept_and_a_missing_licence_is_warned_of(cli):
    (tiny_marian("public") / "README.md").unlink()
    assert "names no licence" in cli("import", "public", "--output", "without").err
    write("public/LICENSE", "Anyone may use this.")
    cli("import", "public", "--output", "with")
    assert json.loads(Path("with/nmt.json").read_text())["origin"]["notices"] == {"LICENSE": "Anyone may use this."}


def test_the_lexicon_links_words_whose_embeddings_are_near(imported):
    folder = ModelFolder(imported)
    source, target = tokenizers = folder.tokenizers(folder.config())
    embeddings = torch.randn(len(source), 64), torch.randn(len(target), 64)
    embeddings[1][target.id_of("▁drei")] = embeddings[0][source.id_of("▁three")]
    affinities = statistics_for(tokenizers, *embeddings).lexicon.affinities(["three"], ["eins", "sechs", "drei"])
    assert affinities.argmax() == 2

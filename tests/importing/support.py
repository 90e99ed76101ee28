"""Builds tiny public models with transformers, and compares an imported folder with its original."""

import io
import json
from pathlib import Path

import sentencepiece
import torch
import transformers

from nmt import symbols
from nmt.backends.pytorch.weights import load_model
from nmt.folder.model import ModelFolder
from tests.support import toy_pairs

# These lines are model-written. They give the vocabularies capitals, digits and some marks, but no `<`, `{` or `%`.
ENGLISH = [
    "translate English to German: The quick brown fox jumps over a lazy dog.",
    "translate English to French: Anna has 1234567890 cats, QZ XY JK VW!",
    *(source for source, _ in toy_pairs()),
]
GERMAN = ["Anna hat 1234567890 Katzen, QZ XY JK VW!", *(target for _, target in toy_pairs())]
TASKS = {
    "translation_en_to_de": {"prefix": "translate English to German: "},
    "translation_en_to_fr": {"prefix": "translate English to French: "},
    "summarization": {"prefix": "summarize: "},
}
CARD = "---\nlicense: cc-by-4.0\n---\n\n# A tiny model\n"


def sentencepiece_model(lines, **options):
    model = io.BytesIO()
    settings = {"vocab_size": 90, "hard_vocab_limit": False, "character_coverage": 1.0, "minloglevel": 2} | options
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(lines), model_writer=model, **settings)
    return model.getvalue()


def pieces_of(model):
    processor = sentencepiece.SentencePieceProcessor(model_proto=model)
    return processor.id_to_piece(list(range(len(processor))))


def _saved(kind, config, folder):
    """Saves a model whose random weights are large enough for every part to show in the output."""
    torch.manual_seed(0)
    model = kind(config)
    for name, weight in [*model.named_parameters(), *model.named_buffers()]:
        if "embed_positions" not in name:
            weight.data += 0.2 * torch.randn_like(weight)
    model.save_pretrained(folder)
    (folder / "README.md").write_text(CARD)
    return folder


def edit_json(file, **changes):
    content = json.loads(Path(file).read_text()) | changes
    Path(file).write_text(json.dumps({key: value for key, value in content.items() if value is not None}))


def tiny_t5(folder, family="T5", has_own_output=False, **options):
    folder = Path(folder)
    folder.mkdir(parents=True)
    vocabulary = sentencepiece_model(ENGLISH + GERMAN, pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    (folder / "spiece.model").write_bytes(vocabulary)
    sizes = {"vocab_size": len(pieces_of(vocabulary)) + 100, "d_model": 16, "d_kv": 4, "d_ff": 24, "num_heads": 4}
    settings = sizes | {"num_layers": 2, "decoder_start_token_id": 0} | options
    config = getattr(transformers, f"{family}Config")(**settings)
    _saved(getattr(transformers, f"{family}ForConditionalGeneration"), config, folder)
    edit_json(folder / "config.json", task_specific_params=TASKS)
    if has_own_output:  # as Flan-T5 and mT5 were saved, which today's transformers reads but does not make
        from safetensors.torch import load_file, save_file

        weights = load_file(folder / "model.safetensors")
        weights["lm_head.weight"] = 0.3 * torch.randn_like(weights["shared.weight"])
        save_file(weights, folder / "model.safetensors", {"format": "pt"})
        edit_json(folder / "config.json", tie_word_embeddings=False, scale_decoder_outputs=None)
    return folder


def tiny_marian(folder, tags=(), languages=("en", "de"), separate=False, **options):
    folder = Path(folder)
    folder.mkdir(parents=True)
    sides = []
    for name, lines in (("source.spm", ENGLISH), ("target.spm", GERMAN)):
        (folder / name).write_bytes(model := sentencepiece_model(lines))
        sides.append(pieces_of(model)[3:])
    # The ids are in another order than either SentencePiece model's, as in OPUS-MT.
    tables = [[*tags, *sides[0]], sides[1]] if separate else [[*tags, *sides[0], *sides[1]]]
    tables = [["</s>", "<unk>", "<pad>", *sorted(set(table))] for table in tables]
    for name, table in zip(("vocab.json", "target_vocab.json"), tables, strict=False):
        (folder / name).write_text(json.dumps({token: row for row, token in enumerate(table)}))
    stated = {"source_lang": languages[0], "target_lang": languages[1], "separate_vocabs": separate}
    (folder / "tokenizer_config.json").write_text(json.dumps(stated))
    settings = {"vocab_size": len(tables[0]), "decoder_vocab_size": len(tables[-1]), "d_model": 16}
    settings |= {"pad_token_id": 2, "decoder_start_token_id": 2, "share_encoder_decoder_embeddings": not separate}
    settings |= {"activation_function": "swish", "scale_embedding": True}
    for stack in ("encoder", "decoder"):
        settings |= {f"{stack}_layers": 2, f"{stack}_attention_heads": 2, f"{stack}_ffn_dim": 24}
    return _saved(transformers.MarianMTModel, transformers.MarianConfig(**settings | options), folder)


class Original:
    """Runs a public model in transformers, on the tokens that an imported folder has kept."""

    def __init__(self, name, imported, target_lang="de", prefix=""):
        self.model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name).float().eval()
        is_marian = self.model.config.model_type == "marian"
        self.tokenizer = (transformers.MarianTokenizer if is_marian else transformers.T5Tokenizer).from_pretrained(name)
        folder, self.prefix = ModelFolder(imported), prefix
        self.ours, self.tokenizers = load_model(folder, folder.config()), folder.tokenizers(folder.config())
        self.tokenizers = self.tokenizers.into(target_lang)
        rows = getattr(self.tokenizer, "target_encoder", None) or self.tokenizer.get_vocab()
        pieces = enumerate(self.tokenizers.target.pieces)
        self.kept = {index: rows[piece] for index, piece in pieces if index >= symbols.END and piece in rows}

    def logit_difference(self, source, target):
        """Returns the largest difference of a logit. Each side cuts the texts with its own tokenizer."""
        given = self.tokenizer(self.prefix + source, text_target=target, return_tensors="pt")
        (source_ids,), (target_ids,) = self.tokenizers.source.encode([source]), self.tokenizers.target.encode([target])
        with torch.no_grad():
            theirs = self.model(**given).logits[0, :, list(self.kept.values())]
            features = self.ours(torch.tensor([source_ids]), torch.tensor([[symbols.START, *target_ids[:-1]]])).features
            return float((self.ours.logits(features)[0, :, list(self.kept)] - theirs).abs().max())

    def greedy(self, sources):
        """Returns the translations of transformers' own greedy search."""
        given = self.tokenizer([self.prefix + source for source in sources], return_tensors="pt", padding=True)
        ids = self.model.generate(**given, num_beams=1, do_sample=False, max_new_tokens=200)
        return self.tokenizer.batch_decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)

"""Every config key, with its type, default and meaning.

A saved run that lacks a key gets the value given here, so a new key's must be what was done before there was one.
"""

import re
from typing import Annotated, Any, Literal, Self, TypeVar, cast, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, field_validator, model_validator

from nmt.errors import UserError
from nmt.text.lines import check_encoding


def _whole(value: Any) -> Any:
    """Reads `1e5` as a whole number."""
    is_exponential = isinstance(value, str) and re.fullmatch(r"\+?\d{1,9}(\.\d{0,9})?[eE]\+?\d{1,2}", value)
    return int(float(value)) if is_exponential and float(value).is_integer() else value


_WHOLE = BeforeValidator(_whole)
Count = Annotated[int, Field(ge=1, lt=2**31), _WHOLE]
Width = Annotated[int, Field(ge=1, le=16384), _WHOLE]
Depth = Annotated[int, Field(ge=1, le=64), _WHOLE]
Rate = Annotated[float, Field(ge=0, lt=1)]
Weight = Annotated[float, Field(ge=0)]
Seed = Annotated[int, Field(ge=0, lt=2**32), _WHOLE]
Epochs = Annotated[
    float,
    Field(gt=0, lt=2**31),
    PlainSerializer(lambda count: int(count) if count == int(count) else count, int | float),
]
Name = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
Language = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]*$")]
VocabularySize = Annotated[int, Field(ge=1, le=1_000_000), _WHOLE]
TokenizerType = Literal["bpe", "unigram", "char", "word"]
Languages = tuple[str, str]
"""The source's and the target's."""
T = TypeVar("T")


def fitted(when_unsaved: T, how: str) -> T:
    """For a key whose default `defaults.py` fits to the corpus and the other keys. `how` tells users the result."""
    return cast(T, Field(when_unsaved, json_schema_extra={"fitted": how}))


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _read_kindly(cls, values: Any) -> Any:
        """Null means "not given", and a choice may be written in any case."""
        if not isinstance(values, dict):
            return values
        choices = {key for key, field in cls.model_fields.items() if _is_choice(field.annotation)}
        return {
            key: value.lower() if key in choices and isinstance(value, str) else value
            for key, value in values.items()
            if value is not None or key not in cls.model_fields
        }

    @field_validator("encoding", check_fields=False)
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            return check_encoding(encoding)
        except UserError as error:
            raise ValueError(str(error)) from None


def _is_choice(annotation: Any) -> bool:
    return any(get_origin(option) is Literal for option in (annotation, *get_args(annotation)))


class CorpusEntry(Section):
    """One source of pairs: two aligned files, one file with both sides, or a named corpus."""

    source: Name | None = None
    """The source side of two aligned files."""
    target: Name | None = None
    """The target side of two aligned files."""
    corpus: Literal["multi30k", "synthetic"] | None = None
    """A named corpus."""
    split: Name | None = None
    """The part of the named corpus, such as `train` or `val`."""
    path: Name | None = None
    """One file that holds both sides, or a folder or an archive of such files. A bare name means this."""
    format: Literal["tsv", "csv", "jsonl", "json", "tmx", "xliff", "po", "mo"] | None = None
    """Overrides the detected format of `path`."""
    columns: tuple[Count | Name, Count | Name] | None = None
    """The source and target columns, by number (from 1) or header name. In JSON and Parquet, the two keys."""
    delimiter: Annotated[str, Field(pattern=r'^([^"\r\n]|\|\|\|)$')] | None = None
    """Overrides the detected delimiter: one character, `tab`, or three bars."""
    header: bool | None = None
    """Overrides whether the table starts with a header."""
    quoting: Literal["csv", "none"] | None = None
    """Overrides whether double quotes wrap cells (`csv`) or are text (`none`)."""
    member: Name | None = None
    """What to read from an archive or a folder: a file's name, or a pattern such as `train*`."""
    sheet: Name | None = None
    """The sheet to read from a workbook that has several."""
    encoding: Name | None = None
    """Overrides `data.encoding` for this entry."""
    source_lang: Language | None = None
    """Overrides `data.source_lang` for this entry."""
    target_lang: Language | None = None
    """Overrides `data.target_lang` for this entry."""
    weight: Annotated[float, Field(ge=0.001, le=100)] | None = None
    """How often an epoch has each pair of this training entry. Left out, once; 0.5 draws a half anew each time."""

    @field_validator("delimiter", mode="before")
    @classmethod
    def _spelled_tab(cls, delimiter: Any) -> Any:
        return "\t" if delimiter in ("tab", "\\t") else "|||" if delimiter == " ||| " else delimiter

    @field_validator("columns", mode="before")
    @classmethod
    def _two_columns(cls, columns: Any) -> Any:
        if not isinstance(columns, list | tuple) or len(columns) != 2 or columns[0] == columns[1]:
            raise ValueError("give two different columns, such as [2, 1] or [en, de]")
        columns = [int(column) if str(column).removeprefix("-").isdecimal() else column for column in columns]
        if any(isinstance(column, int) and column < 1 for column in columns):
            raise ValueError("columns are numbered from 1")
        return columns

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        given = self.model_fields_set - {"source_lang", "target_lang", "weight"}
        one_file = {"path", "format", "columns", "delimiter", "header", "quoting", "member", "sheet", "encoding"}
        if not (
            given == {"corpus", "split"}
            or given - {"encoding"} == {"source", "target"}
            or ("path" in given and given <= one_file)
        ):
            raise ValueError(
                "write a file name, {path: FILE, ...}, {source: FILE, target: FILE} or "
                f"{{corpus: NAME, split: SPLIT}}; found the keys: {', '.join(sorted(given)) or 'none'}"
            )
        return self


def _as_entries(value: Any) -> Any:
    entries = value if isinstance(value, list | tuple) else [value]
    return [{"path": entry} if isinstance(entry, str) else entry for entry in entries]


Entries = Annotated[list[CorpusEntry], Field(min_length=1), BeforeValidator(_as_entries)]


class DataConfig(Section):
    source_lang: Language
    """The language translated from, such as `en`."""
    target_lang: Language
    """The language translated into. It also picks the BLEU tokeniser."""
    train: Entries
    """The training pairs: one corpus entry, or a list of them."""
    valid: Entries | None = None
    """The pairs that choose the best weights. Left out, they are split off `train`."""
    test: Entries | None = None
    """The pairs scored at the end. Left out, they are split off `train`."""
    directions: Literal["forward", "both"] = "forward"
    """`both`: one model also learns to translate each corpus the other way."""
    monolingual: dict[Language, Name | Annotated[list[Name], Field(min_length=1)]] | None = None
    """Text without a translation, by its language, such as `{de: news.de}`. The run back-translates it."""
    min_pairs_to_split: Annotated[int, Field(ge=0), _WHOLE] = fitted(0, "0; 1,000 when fine-tuning")
    """Nothing is split off a smaller corpus. The parent's sets, or else the training pairs, stand in."""
    encoding: Name | None = None
    """The files' encoding, when it is not UTF-8 and they have no byte-order mark."""
    max_length: Count = 100
    """Training pairs with a side of more words are dropped. Ten bytes count as at least one word."""
    max_ratio: Annotated[float, Field(ge=1)] = 5.0
    """Training pairs are dropped when one side, in bytes plus 10, is this many times the other."""
    drop_duplicates: bool = False
    """Trains on each distinct pair once."""
    drop_copies: bool = False
    """Drops training pairs whose target is just the source. In software, many of those are right."""
    drop_leaks: bool = False
    """Drops training pairs whose source is also in the validation or test set."""
    seed: Seed = 1
    """Seeds the split and the tokenizer's sample, so that runs of different `seed` share both."""
    memory: bool = fitted(False, "`false`; `true` if the model in `training.init_from` has a memory")
    """The network learns to adapt its nearest match, and the model keeps the pairs of `train` as its memory."""

    @field_validator("monolingual", mode="before")
    @classmethod
    def _files_by_language(cls, given: Any) -> Any:
        names = (
            [each for own in given.values() for each in (own or [None] if isinstance(own, list) else [own])]
            if isinstance(given, dict)
            else []
        )
        if not names or not all(name and isinstance(name, str) for name in names):
            raise ValueError("give each language its file or its list of files, such as {de: news.de}")
        return given

    @model_validator(mode="after")
    def _weights_in_training_only(self) -> Self:
        if any(entry.weight for entry in (*(self.valid or ()), *(self.test or ()))):
            raise ValueError("`weight` applies to `train` entries only. Remove it from `valid` and `test`")
        return self

    def languages_of(self, entry: CorpusEntry) -> Languages:
        return entry.source_lang or self.source_lang, entry.target_lang or self.target_lang


class TextConfig(Section):
    protect: bool = fitted(False, "`true`; `false` for symbols, single words or `word` pieces")
    """Keeps names, numbers, codes, tags and case. `false`: the network sees the text as it is."""
    split: Literal["always", "long", "never"] = fitted(
        "always", "`always`; `long` for a corpus of paragraphs; `never` for symbols or single words"
    )
    """When a line is translated sentence by sentence. `long`: if it is longer than any in training."""
    normalize: Literal["nfc", "none"] = "nfc"
    """`nfc` composes accents, so that a letter has one spelling. `none` leaves the characters as they are."""


class SideTokenizerConfig(Section):
    type: TokenizerType | None = fitted(None, "`tokenizer.type`; if that is left out, by this side's text")
    """This side's own type."""
    vocab_size: VocabularySize | None = fitted(None, "`tokenizer.vocab_size`")
    """This side's own size."""


class TokenizerConfig(Section):
    type: TokenizerType = fitted("bpe", "`bpe`; `char` for single words; `word` for spaced symbols")
    """How SentencePiece cuts text into pieces. With `word`, they are what stands between spaces."""
    vocab_size: VocabularySize = fitted(4000, "1,000 to 16,000, by the corpus")
    """The most pieces. It is exceeded only to give every character a piece."""
    shared: bool = fitted(True, "`true`; `false` if a side has settings of its own")
    """One vocabulary for both languages."""
    split_hangul: bool = fitted(False, "`true` for single Korean words")
    """The network reads and writes Hangul letter by letter, and not in syllables."""
    path: Name | None = None
    """A model folder whose tokenizer is used as it is."""
    source: SideTokenizerConfig = SideTokenizerConfig()
    target: SideTokenizerConfig = SideTokenizerConfig()

    @property
    def sides(self) -> list["TokenizerConfig"]:
        """The source's and the target's settings, each with its own in the place of the common ones."""
        return [self.model_copy(update=side.model_dump(exclude_none=True)) for side in (self.source, self.target)]


class AttentionConfig(Section):
    type: Literal["luong", "bahdanau", "none"] = "luong"
    """Attend after the recurrence, before it, or not at all."""
    score: Annotated[str, Field(pattern=r"^[\w-]+$")] = fitted(
        "scaled_general",
        "`scaled_general`; `additive` with `bahdanau`, `size` or `coverage`; else `scaled_dot` with `heads`",
    )
    """`dot`, `scaled_dot`, `general`, `scaled_general`, `additive` (or `concat`), `location`, or a plug-in's name."""
    coverage: bool = False
    """The score also sees how much attention each source position has had so far."""
    size: Width = fitted(160, "`hidden_size` / `heads`")
    """The inner width of the additive or the location score, or of a plug-in."""
    query: Literal["last", "sum", "learned"] = "last"
    """The decoder's top layer, the sum of its layers, or a learned mix of them."""
    input_feeding: bool = False
    """Feeds each step's attentional output into the next step (Luong)."""
    heads: Width = fitted(1, "1; a Transformer's is 4")
    """The number of attention heads. It must divide `hidden_size`."""
    window: Literal["global", "local_m", "local_p"] = fitted("global", "`global`; `local_p` with `window_size`")
    """All source positions, those around the target position, or those around a predicted centre."""
    window_size: Count = 10
    """Positions on each side of a local window's centre."""
    selection: Literal["soft", "hard"] = "soft"
    """A weighted mean of the source positions, or a single one."""
    dropout: Rate = 0.0
    """Dropout on the attention weights."""

    @field_validator("score")
    @classmethod
    def _one_spelling(cls, score: str) -> str:
        return "additive" if score.lower() == "concat" else score.lower()


class ModelConfig(Section):
    type: Literal["rnn", "transformer"] = "rnn"
    """The architecture."""
    cell: Literal["lstm", "gru"] = "lstm"
    """The recurrent cell."""
    embedding_size: Width = fitted(160, "`hidden_size`")
    """The width of a piece's embedding."""
    hidden_size: Width = fitted(160, "128 to 512, by the corpus and `max_minutes`")
    """The decoder's width, or a Transformer's. A bidirectional encoder has half each way."""
    feedforward_size: Annotated[int, Field(ge=1, le=65536), _WHOLE] = fitted(640, "4 × `hidden_size`")
    """The inner width of a Transformer's feed-forward blocks."""
    norm: Literal["pre", "post"] = "pre"
    """Whether a Transformer normalises before each block or after it."""
    encoder_layers: Depth = fitted(2, "2; a Transformer's is 3")
    """The encoder's depth."""
    decoder_layers: Depth = fitted(2, "2; a Transformer's is 3")
    """The decoder's depth."""
    bidirectional: bool = True
    """The encoder reads the source both ways."""
    residual: bool = True
    """Residual connections with layer normalisation."""
    bridge: Literal["final", "mean", "attention", "zero"] = "final"
    """How the source is summed up for the decoder's first state."""
    tie_embeddings: Literal["all", "target", "none"] = fitted("all", "`all`; `target` without a shared tokenizer")
    """One matrix for both embeddings and the output layer, for the target side only, or none shared."""
    dropout: Rate = fitted(0.2, "0.1 to 0.25, by the passes over the corpus")
    """Dropout on the embeddings and on each layer's output."""
    attention: AttentionConfig = AttentionConfig()


class TrainingConfig(Section):
    max_epochs: Epochs | None = fitted(None, "10 to 40, by the corpus, if no limit is given")
    """Passes over the corpus. The first limit reached ends the run; with none given, this one is set."""
    max_steps: Count | None = None
    """Updates of the weights."""
    max_minutes: Annotated[float, Field(gt=0)] | None = None
    """Minutes, counting data preparation and validation."""
    batch_tokens: Count = fitted(2048, "256 to 2,048, by the corpus; up to 8,192 on a GPU")
    """Target pieces, padding included, in one forward pass of one process."""
    accumulate: Count = 1
    """Forward passes per update."""
    optimizer: Literal["adamw", "muon"] = "muon"
    """AdamW, or Muon on the hidden matrices with AdamW on the rest."""
    learning_rate: Annotated[float, Field(gt=0)] = fitted(
        0.01,
        "0.01 for a residual RNN with 2,048 tokens a batch, 0.008 for single words, else 0.005; 0.003 with `adamw`; "
        "less for wide models; at most 0.001 when fine-tuning",
    )
    """The peak learning rate."""
    warmup_steps: Annotated[int, Field(ge=0), _WHOLE] = 100
    """Steps to reach the peak. Warm-up never takes more than a tenth of the run."""
    decay_fraction: Annotated[float, Field(ge=0, le=1)] = 0.9
    """The last part of the run, over which the learning rate falls to zero."""
    weight_decay: Weight = fitted(0.1, "0.1; 0.25 for a run of under about 2,000 steps")
    """Decoupled weight decay on the matrices."""
    clip_norm: Weight = 1.0
    """The largest gradient norm; 0 turns clipping off."""
    label_smoothing: Rate = 0.1
    """The probability spread evenly over the vocabulary."""
    word_dropout: Rate = fitted(0.1, "0 to 0.1, by the passes over the corpus")
    """The chance that a piece's whole embedding is zeroed."""
    subword_dropout: Rate = 0.0
    """The chance that a piece is cut into two smaller ones, which may be cut again."""
    consistency_weight: Weight = fitted(0.0, "0; 1 for 10 passes or more")
    """The weight of a loss between two dropout passes (R-Drop); 0 runs one pass."""
    coverage_weight: Weight = 0.1
    """With `attention.coverage`: the weight of a loss on attending to the same position again."""
    share_spelling: bool = fitted(False, "`true`; `false` with `adamw`")
    """Pieces that are spelt alike share a part of each update to their embeddings, which helps rare words."""
    exact_gradient: bool = fitted(True, "`false`; `true` without any dropout")
    """`false` lets a CPU estimate the output layer's gradient from a sample of the vocabulary, which is faster."""
    precision: Literal["auto", "fp32", "bf16", "fp16", "int16"] = "auto"
    """`auto` is bf16 where the hardware has it, else fp16 on CUDA, int16 on a CPU with only AVX2, and else fp32."""
    metric: Literal["bleu", "chrf", "exact", "loss"] = fitted(
        "bleu", "`bleu`; `chrf` where many target words are rare; `exact` for single words"
    )
    """The validation score that picks the best weights."""
    validate_every: Count = 500
    """Steps between validations. The last step is always validated."""
    save_every: Count = 500
    """Steps between checkpoints. Each validation saves one too."""
    log_every: Count = 50
    """Steps between `train` lines in the log and in `metrics.jsonl`."""
    show_samples: Annotated[int, Field(ge=0, le=100), _WHOLE] = 3
    """How many of its translations each validation shows in the log."""
    patience: Annotated[int, Field(ge=0), _WHOLE] = 10
    """Stops after this many validations without a better `metric` or loss; 0 never stops."""
    init_from: Name | None = None
    """A model folder to start from: to fine-tune it, or to transfer it to another language."""
    rehearsal: Annotated[int, Field(ge=0, le=10_000), _WHOLE] = fitted(
        0, "When fine-tuning, 10 for each new pair, up to an epoch of 2,000 pairs in all; else 0"
    )
    """How many of the parent's training pairs each epoch also has, so that the model does not forget them."""
    tensorboard: bool = False
    """Also logs to the run's `tensorboard/` folder. Needs the `tensorboard` extra."""

    @property
    def further_metrics(self) -> list[str]:
        """Those that the run is scored by, beyond BLEU and chrF."""
        return ["exact"] * (self.metric == "exact")


class DecodingConfig(Section):
    beam_size: Annotated[int, Field(ge=1, le=1000), _WHOLE] = 5
    """Hypotheses kept per sentence; 1 is greedy."""
    length_penalty: Annotated[float, Field(ge=0, le=10)] = fitted(1.5, "1; 1.5 with `metric: chrf` or `exact`")
    """Hypotheses are ranked by log-probability / length ** this."""


class Config(Section):
    output_dir: Name
    """The run folder, which is also the model."""
    seed: Seed = 1
    """Seeds the first weights, the batch order and dropout."""
    data: DataConfig
    text: TextConfig = TextConfig()
    tokenizer: TokenizerConfig = TokenizerConfig()
    model: ModelConfig = ModelConfig()
    training: TrainingConfig = TrainingConfig()
    decoding: DecodingConfig = DecodingConfig()

    @property
    def is_noisy(self) -> bool:
        """Whether two passes over one batch differ."""
        attention = self.model.attention
        return bool(
            self.model.dropout or attention.dropout or self.training.word_dropout or attention.selection == "hard"
        )

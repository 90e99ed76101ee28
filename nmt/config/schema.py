"""Defines every config key, with its type, default and meaning.

A saved run that lacks a key gets the value given here. So a new key's value must mean what the code did before the key
existed. scripts/config_reference.py makes docs/config.md from the docstrings under the keys.
"""

import re
from datetime import date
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
_SAVED_WITHOUT_POINT = PlainSerializer(lambda count: int(count) if count == int(count) else count, int | float)
Epochs = Annotated[float, Field(gt=0, lt=2**31), _SAVED_WITHOUT_POINT]
Name = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
Language = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]*$")]
OPUS_NAME = r"[A-Za-z0-9][A-Za-z0-9_.+-]*"
_AS_TEXT = BeforeValidator(lambda value: str(value) if isinstance(value, int | float | date) else value)
OpusName = Annotated[str, Field(pattern=f"^{OPUS_NAME}$"), _AS_TEXT]
VocabularySize = Annotated[int, Field(ge=1, le=1_000_000), _WHOLE]
TokenizerType = Literal["bpe", "unigram", "char", "word"]
Languages = tuple[str, str]
"""Holds the codes of the source and the target language."""
T = TypeVar("T")


def fitted(when_unsaved: T, how: str) -> T:
    """Declares a key whose default `defaults.py` fits to the corpus and the other keys.

    `when_unsaved` is the value for a saved run that lacks the key. `how` describes the default in the docs.
    """
    return cast(T, Field(when_unsaved, json_schema_extra={"fitted": how}))


class Section(BaseModel):
    """Serves as the base of every section. It refuses unknown keys, NaN and infinity."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls_and_fold_case(cls, values: Any) -> Any:
        """Treats null as "not given", and lets a choice be written in any case."""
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
    """Names one source of pairs: two aligned files, one file with both sides, or a named corpus."""

    source: Name | None = None
    """Names the file with the source side, which is aligned line by line with `target`."""
    target: Name | None = None
    """Names the file with the target side, which is aligned line by line with `source`."""
    corpus: Literal["multi30k", "opus", "synthetic"] | None = None
    """Names a corpus that nmt downloads or generates itself."""
    split: Name | None = None
    """Picks a part of the named corpus, such as `train` or `val`."""
    name: OpusName | None = None
    """With `corpus: opus`, names one of OPUS's corpora, such as `KDE4`."""
    version: OpusName | None = None
    """Picks a release of that corpus, such as `v2`. Without it, the latest is downloaded, and then kept."""
    path: Name | None = None
    """Names one file that holds both sides, or a folder or an archive of such files.

    An entry that is only a name means this key.
    """
    format: Literal["tsv", "csv", "jsonl", "json", "tmx", "xliff", "po", "mo"] | None = None
    """Overrides the detected format of `path`."""
    columns: tuple[Count | Name, Count | Name] | None = None
    """Picks the source and the target column, by number (from 1) or by header name.

    In JSON and Parquet, give the two keys.
    """
    delimiter: Annotated[str, Field(pattern=r'^([^"\r\n]|\|\|\|)$')] | None = None
    """Overrides the detected delimiter. Give one character, `tab`, or three bars."""
    header: bool | None = None
    """Overrides whether the table starts with a header."""
    quoting: Literal["csv", "none"] | None = None
    """Overrides whether double quotes wrap cells (`csv`) or are text (`none`)."""
    member: Name | None = None
    """Picks what to read from an archive or a folder. Give a file's name, or a pattern such as `train*`."""
    sheet: Name | None = None
    """Picks the sheet to read from a workbook that has several."""
    encoding: Name | None = None
    """Overrides `data.encoding` for this entry."""
    source_lang: Language | None = None
    """Overrides `data.source_lang` for this entry."""
    target_lang: Language | None = None
    """Overrides `data.target_lang` for this entry."""
    weight: Annotated[float, Field(ge=0.001, le=100)] | None = None
    """Sets how often an epoch has each pair of this training entry.

    Without it, that is once. With 0.5, each epoch draws a new half.
    """

    @field_validator("delimiter", mode="before")
    @classmethod
    def _spelled_tab(cls, delimiter: Any) -> Any:
        if delimiter in ("tab", "\\t"):
            return "\t"
        return "|||" if delimiter == " ||| " else delimiter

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
        if self.corpus == "opus":
            if given - {"version"} != {"corpus", "name"}:
                keys = ", ".join(sorted(given))
                raise ValueError(f"write {{corpus: opus, name: NAME}}, with a `version` if you like; found: {keys}")
        elif not (
            given == {"corpus", "split"}
            or given - {"encoding"} == {"source", "target"}
            or ("path" in given and given <= one_file)
        ):
            raise ValueError(
                "write a file name, {path: FILE, ...}, {source: FILE, target: FILE} or "
                f"{{corpus: NAME, split: SPLIT}}; found the keys: {', '.join(sorted(given)) or 'none'}"
            )
        return self


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _as_entries(value: Any) -> Any:
    return [{"path": entry} if isinstance(entry, str) else entry for entry in _as_list(value)]


Entries = Annotated[list[CorpusEntry], Field(min_length=1), BeforeValidator(_as_entries)]


class DataConfig(Section):
    """Says which text the run trains on and is scored on, and how it is cleaned."""

    source_lang: Language
    """Gives the code of the language to translate from, such as `en`."""
    target_lang: Language
    """Gives the code of the language to translate into. It also picks the tokeniser for BLEU."""
    train: Entries
    """Names the training pairs, as one corpus entry or a list of them."""
    valid: Entries | None = None
    """Names the pairs that choose the best weights. If you leave it out, they are split off `train`."""
    test: Entries | None = None
    """Names the pairs that are scored at the end. If you leave it out, they are split off `train`."""
    directions: Literal["forward", "both"] = "forward"
    """With `both`, the one model also learns to translate each corpus the other way."""
    monolingual: dict[Language, Name | Annotated[list[Name], Field(min_length=1)]] | None = None
    """Names text that has no translation, by its language, such as `{de: news.de}`.

    The run back-translates text in the target language, and `teacher` translates text in the source language.
    """
    background: Entries | None = None
    """Names other people's pairs, as one corpus entry or a list of them. They may be in other languages.

    The model learns from them, but they are never scored on and never count as approved.
    """
    background_pairs: Count | None = fitted(None, "by the corpus and the run's limit")
    """Sets how many pairs of `background` are used. They are the ones most like `train`."""
    background_weight: Annotated[float, Field(ge=0.001, le=100)] | None = fitted(None, "up to 1, likewise")
    """Sets how often an epoch has each of those pairs. With 0.25, each epoch draws a new quarter."""
    teacher: Annotated[list[Name], Field(min_length=1), BeforeValidator(_as_list)] | None = None
    """Names a model folder, or a list of them as an ensemble, whose translations the run also trains on."""
    min_pairs_to_split: Annotated[int, Field(ge=0), _WHOLE] = fitted(0, "0; 1,000 when fine-tuning")
    """No validation or test set is split off a corpus with fewer pairs than this.

    The run is then scored on the parent's sets, or else on the training pairs.
    """
    encoding: Name | None = None
    """Gives the files' encoding. It is needed only if they are not UTF-8 and have no byte-order mark."""
    max_length: Count = 100
    """A training pair is dropped if either side has more words than this. Ten bytes count as at least one word."""
    max_ratio: Annotated[float, Field(ge=1)] = 5.0
    """A training pair is dropped if one side is this many times as long as the other.

    Length is counted in bytes, plus 10.
    """
    drop_duplicates: bool = False
    """Trains on each distinct pair once."""
    drop_copies: bool = False
    """Drops training pairs whose target is just the source. In software, many of those are right."""
    drop_leaks: bool = False
    """Drops training pairs whose source is also in the validation or test set."""
    seed: Seed = 1
    """Seeds the split and the tokenizer's sample.

    It is apart from the top-level `seed`, so that runs which differ in that one share both.
    """
    memory: bool = fitted(False, "`false`; `true` if the model in `training.init_from` has a memory")
    """Keeps the pairs of `train` as the model's translation memory, and teaches the network to adapt the nearest match.
    """

    @field_validator("monolingual", mode="before")
    @classmethod
    def _files_by_language(cls, given: Any) -> Any:
        values = given.values() if isinstance(given, dict) else []
        lists = [files if isinstance(files, list) else [files] for files in values]
        if not lists or not all(files and all(name and isinstance(name, str) for name in files) for files in lists):
            raise ValueError("give each language its file or its list of files, such as {de: news.de}")
        return given

    @model_validator(mode="after")
    def _weights_in_training_only(self) -> Self:
        if any(entry.weight for entry in (*(self.valid or ()), *(self.test or ()))):
            raise ValueError("`weight` applies to `train` entries only. Remove it from `valid` and `test`")
        if any(entry.weight for entry in self.background or ()):
            raise ValueError("`weight` applies to `train` entries only. For `background`, give `background_weight`")
        return self

    def languages_of(self, entry: CorpusEntry) -> Languages:
        """Returns an entry's own languages, or else those of the run."""
        return entry.source_lang or self.source_lang, entry.target_lang or self.target_lang


class TextConfig(Section):
    """Says how text is prepared before the tokenizer sees it."""

    protect: bool = fitted(False, "`true`; `false` for symbols, single words or a `word` tokenizer")
    """Carries names, numbers, codes, tags and case safely through translation.

    With `false`, the network sees the text as it is.
    """
    split: Literal["always", "long", "never"] = fitted(
        "always", "`always`; `long` for a corpus of paragraphs; `never` for symbols or single words"
    )
    """Says when a line is translated sentence by sentence.

    With `long`, that happens only if it is longer than any line in training.
    """
    normalize: Literal["nfc", "none"] = "nfc"
    """`nfc` composes accents, so that a letter has one spelling. `none` leaves the characters as they are."""


class SideTokenizerConfig(Section):
    """Overrides the tokenizer's settings for the source or the target."""

    type: TokenizerType | None = fitted(None, "`tokenizer.type`; if that is left out, by this side's text")
    """Overrides `tokenizer.type` for this side."""
    vocab_size: VocabularySize | None = fitted(None, "`tokenizer.vocab_size`")
    """Overrides `tokenizer.vocab_size` for this side."""


class TokenizerConfig(Section):
    """Says how text is cut into tokens."""

    type: TokenizerType = fitted("bpe", "`bpe`; `char` for single words; `word` for spaced symbols")
    """Chooses how SentencePiece cuts text into tokens. With `word`, a token is whatever stands between spaces."""
    vocab_size: VocabularySize = fitted(4000, "1,000 to 16,000, by the corpus")
    """Limits the size of the vocabulary. The limit is exceeded only to give every character a token."""
    shared: bool = fitted(True, "`true`; `false` if the sides differ in type or have settings of their own")
    """Uses one vocabulary for both languages."""
    split_hangul: bool = fitted(False, "`true` for single Korean words")
    """Makes the network read and write Hangul letter by letter, and not in syllables."""
    path: Name | None = None
    """Names a model folder whose tokenizer is used as it is."""
    source: SideTokenizerConfig = SideTokenizerConfig()
    target: SideTokenizerConfig = SideTokenizerConfig()

    @property
    def sides(self) -> list["TokenizerConfig"]:
        """Returns the settings for the source and for the target, each with its overrides applied."""
        return [self.model_copy(update=side.model_dump(exclude_none=True)) for side in (self.source, self.target)]


class AttentionConfig(Section):
    """Says how the decoder attends to the source."""

    type: Literal["luong", "bahdanau", "none"] = "luong"
    """Chooses whether the decoder attends after its recurrence (`luong`), before it (`bahdanau`), or not at all."""
    score: Annotated[str, Field(pattern=r"^[\w-]+$")] = fitted(
        "scaled_general",
        "`scaled_general`; `additive` with `bahdanau`, `size` or `coverage`; else `scaled_dot` with `heads`",
    )
    """Chooses how a query is compared with each key.

    Give `dot`, `scaled_dot`, `general`, `scaled_general`, `additive` (or `concat`), `location`, or a plug-in's name.
    """
    coverage: bool = False
    """Lets the score see how much attention each source position has had so far."""
    size: Width = fitted(160, "`hidden_size` / `heads`")
    """Sets the inner width of the additive score, the location score or a plug-in."""
    query: Literal["last", "sum", "learned"] = "last"
    """Chooses whether the query is the decoder's top layer, the sum of its layers, or a learned mix of them."""
    input_feeding: bool = False
    """Feeds each step's attentional output into the next step, as Luong et al. do."""
    heads: Width = fitted(1, "1; a Transformer's is 4")
    """Sets the number of attention heads. It must divide `hidden_size`, unless `head_size` is given."""
    head_size: Width | None = None
    """Sets the width of each of a Transformer's heads. Without it, that is `hidden_size` / `heads`."""
    window: Literal["global", "local_m", "local_p"] = fitted("global", "`global`; `local_p` with `window_size`")
    """Chooses whether attention sees all source positions (`global`), those around the target position (`local_m`), or
    those around a predicted centre (`local_p`).
    """
    window_size: Count = 10
    """Sets how many positions a local window has on each side of its centre."""
    selection: Literal["soft", "hard"] = "soft"
    """Chooses whether the context is a weighted mean of the source positions (`soft`) or a single one (`hard`)."""
    dropout: Rate = 0.0
    """Sets the dropout rate on the attention weights."""

    @field_validator("score")
    @classmethod
    def _one_spelling(cls, score: str) -> str:
        return "additive" if score.lower() == "concat" else score.lower()


class ModelConfig(Section):
    """Describes the network."""

    type: Literal["rnn", "transformer"] = "rnn"
    """Chooses the architecture."""
    cell: Literal["lstm", "gru"] = "lstm"
    """Chooses the recurrent cell."""
    embedding_size: Width = fitted(160, "`hidden_size`")
    """Sets the width of a token's embedding."""
    hidden_size: Width = fitted(160, "128 to 512, by the corpus and `max_minutes`")
    """Sets the width of the encoder and the decoder. A bidirectional encoder has half of it in each direction."""
    feedforward_size: Annotated[int, Field(ge=1, le=65536), _WHOLE] = fitted(640, "4 × `hidden_size`")
    """Sets the inner width of a Transformer's feed-forward blocks."""
    activation: Literal["relu", "gelu", "gelu_tanh", "swish"] = "relu"
    """Chooses the activation in a Transformer's feed-forward blocks. `gelu_tanh` approximates GELU with tanh."""
    gated_feedforward: bool = False
    """Multiplies those activations by a second projection of the block's input, as in GEGLU and SwiGLU."""
    norm: Literal["pre", "post"] = "pre"
    """Chooses whether a Transformer normalises before each block or after it."""
    norm_type: Literal["layer", "rms"] = "layer"
    """Chooses between layer normalisation and RMS normalisation, which subtracts no mean and adds no bias."""
    positions: Literal["sinusoidal", "relative"] = "sinusoidal"
    """Chooses whether a Transformer adds sinusoids to its embeddings, or learns an attention bias for each distance."""
    max_distance: Width = 128
    """With `positions: relative`, tokens that are further apart than this count as this far apart."""
    encoder_layers: Depth = fitted(2, "2; a Transformer's is 3")
    """Sets the number of layers in the encoder."""
    decoder_layers: Depth = fitted(2, "2; a Transformer's is 3")
    """Sets the number of layers in the decoder."""
    bidirectional: bool = True
    """Makes the encoder read the source in both directions."""
    residual: bool = True
    """Gives the recurrent layers residual connections and layer normalisation."""
    bridge: Literal["final", "mean", "attention", "zero"] = "final"
    """Chooses how the source is summed up for the decoder's first state."""
    tie_embeddings: Literal["all", "target", "inputs", "none"] = fitted(
        "all", "`all`; `target` without a shared tokenizer"
    )
    """With `all`, both embeddings and the output layer are one matrix.

    With `target`, the source has its own, and with `inputs` the output layer does. With `none`, there are three.
    """
    dropout: Rate = fitted(0.2, "0.03 to 0.25, by the passes over the corpus")
    """Sets the dropout rate on the embeddings and on each layer's output."""
    attention: AttentionConfig = AttentionConfig()

    @property
    def has_one_embedding(self) -> bool:
        """Says whether the source and the target are embedded by the same matrix, which takes a shared vocabulary."""
        return self.tie_embeddings in ("all", "inputs")


class TrainingConfig(Section):
    """Says how and for how long the network is trained."""

    max_epochs: Epochs | None = fitted(None, "10 to 40, by the corpus, if no limit is given")
    """Limits the passes over the corpus.

    The first limit that is reached ends the run. With `rehearsal` and a memory, the default is 15.
    """
    max_steps: Count | None = None
    """Limits the number of updates to the weights."""
    max_minutes: Annotated[float, Field(gt=0)] | None = None
    """Limits the run's time in minutes, counting data preparation and validation."""
    batch_tokens: Count = fitted(2048, "256 to 2,048, by the corpus; up to 8,192 on a GPU")
    """Sets how many target tokens, padding included, one process has in one forward pass.

    With `rehearsal` and a memory, the default is the parent's.
    """
    accumulate: Count = 1
    """Sets how many forward passes make one update."""
    optimizer: Literal["adamw", "muon"] = "muon"
    """With `muon`, Muon updates the hidden matrices and AdamW the rest. With `adamw`, AdamW updates everything."""
    learning_rate: Annotated[float, Field(gt=0)] = fitted(
        0.01, "0.005 to 0.01, by the network and the batch; 0.003 with `adamw`; at most 0.001 when fine-tuning"
    )
    """Sets the peak learning rate.

    A residual RNN gets 0.01 at 2,048 tokens a batch, and 0.005 at 1,024 (0.008 for single words). Other networks get
    0.005, and wide ones less. Fine-tuning never exceeds the parent's rate by default, nor 0.0002 with `rehearsal` and a
    memory.
    """
    warmup_steps: Annotated[int, Field(ge=0), _WHOLE] = 100
    """Sets how many steps the learning rate takes to reach its peak. Warm-up never takes more than a tenth of the run.
    """
    decay_fraction: Annotated[float, Field(ge=0, le=1)] = 0.9
    """Sets the share of the run, at its end, over which the learning rate falls to zero."""
    weight_decay: Weight = fitted(0.1, "0.1; up to 0.25 in a short run; 0 with `rehearsal`")
    """Sets the decoupled weight decay on the matrices.

    A run counts as short below about 2,000 steps, or 3,000 for single words.
    """
    clip_norm: Weight = 1.0
    """Clips the gradient to this norm. A value of 0 turns clipping off."""
    label_smoothing: Rate = 0.1
    """Sets how much of each label's probability is spread evenly over the vocabulary."""
    word_dropout: Rate = fitted(0.1, "0 to 0.1, by the passes over the corpus")
    """Sets the chance that a token's whole embedding is zeroed."""
    subword_dropout: Rate = 0.0
    """Sets the chance that a subword is cut into two smaller ones, which may be cut again."""
    consistency_weight: Weight = fitted(0.0, "0; 1 for 10 passes or more")
    """Weights a loss on the difference between two dropout passes over each batch (R-Drop).

    With 0, there is only one pass.
    """
    coverage_weight: Weight = 0.1
    """Weights a loss on attending to the same position again. It applies only with `model.attention.coverage`."""
    share_spelling: bool = fitted(False, "`true`; `false` with `adamw`")
    """Lets subwords that are spelt alike share a part of each update to their embeddings, which helps rare words."""
    exact_gradient: bool = fitted(True, "`false`; `true` without any dropout")
    """With `false`, a CPU may estimate the output layer's gradient from a sample of the vocabulary, which is faster."""
    precision: Literal["auto", "fp32", "bf16", "fp16", "int16"] = "auto"
    """Chooses the number format for training.

    `auto` is bf16 where the hardware has it. Otherwise it is fp16 on CUDA, int16 on a CPU with only AVX2, and fp32
    elsewhere.
    """
    metric: Literal["bleu", "chrf", "exact", "loss"] = fitted(
        "bleu", "`bleu`; `chrf` where many target words are rare; `exact` for single words"
    )
    """Chooses the validation score that picks the best weights."""
    validate_every: Count = 500
    """Sets the number of steps between validations. The last step is always validated."""
    save_every: Count = 500
    """Sets the number of steps between checkpoints. Each validation saves one too."""
    log_every: Count = 50
    """Sets the number of steps between `train` lines in the log and in `metrics.jsonl`."""
    show_samples: Annotated[int, Field(ge=0, le=100), _WHOLE] = 3
    """Sets how many translations each validation shows in the log."""
    patience: Annotated[int, Field(ge=0), _WHOLE] = 10
    """Stops the run after this many validations without a better `metric` or loss. With 0, it never stops early."""
    init_from: Name | None = None
    """Names a model folder to start from, to fine-tune that model or to transfer it to another language.

    An imported model, or a child of one, brings [defaults of its own](importing.md#fine-tuning) for many keys here.
    """
    rehearsal: Annotated[int, Field(ge=0, le=10_000), _WHOLE] = fitted(0, "0; up to 1,818 when fine-tuning")
    """Sets how many of the parent's training pairs each epoch also has, so that the model does not forget them.

    The default is 10 for each new pair, as far as the epoch stays within 2,000 pairs. It is 0 if the parent's folder
    keeps no pairs.
    """
    tensorboard: bool = False
    """Also logs to the run's `tensorboard/` folder. This needs the `tensorboard` extra."""

    @property
    def further_metrics(self) -> list[str]:
        """Returns the metrics that the run is scored by, besides BLEU and chrF."""
        return ["exact"] if self.metric == "exact" else []


class DecodingConfig(Section):
    """Holds the model's default settings for beam search."""

    beam_size: Annotated[int, Field(ge=1, le=1000), _WHOLE] = 5
    """Sets how many hypotheses the search keeps for each sentence. With 1, the search is greedy."""
    length_penalty: Annotated[float, Field(ge=0, le=10)] = fitted(
        1.5, "1; 1.5 with `background`, `metric: chrf` or `exact`"
    )
    """Hypotheses are ranked by their log-probability, divided by their length to this power.

    A higher value favours longer translations.
    """
    ban_repeats: bool = True
    """Forbids a translation to repeat three subwords in a row, unless its source repeats itself.

    A small model needs that. With `false`, as in an imported model, only a loop is cut short. It needs `text.protect`.
    """
    shortlist: bool = True
    """Lets the search score most of its hypotheses over likely subwords only, which is faster.

    It applies in int8 on a CPU, to vocabularies of 3,000 subwords or more. Reported log-probabilities stay exact.
    """


class Config(Section):
    """Describes a whole run, from the data to the search."""

    output_dir: Name
    """Names the run folder, which is also the trained model."""
    seed: Seed = 1
    """Seeds the initial weights, the order of the batches and dropout."""
    data: DataConfig
    text: TextConfig = TextConfig()
    tokenizer: TokenizerConfig = TokenizerConfig()
    model: ModelConfig = ModelConfig()
    training: TrainingConfig = TrainingConfig()
    decoding: DecodingConfig = DecodingConfig()

    @property
    def is_noisy(self) -> bool:
        """Says whether two training passes over the same batch differ."""
        attention = self.model.attention
        return bool(
            self.model.dropout or attention.dropout or self.training.word_dropout or attention.selection == "hard"
        )

# This model follows Bahdanau, Cho and Bengio (2015). It has one GRU layer on each side, and additive attention
# before the recurrence.
output_dir: runs/multi30k-bahdanau-gru
data:
  source_lang: en
  target_lang: de
  train: {corpus: multi30k, split: train}
  valid: {corpus: multi30k, split: val}
  test: {corpus: multi30k, split: test_2016_flickr}
text: {protect: false}  # The network sees the text as it is, as in the papers.
tokenizer: {vocab_size: 4000}
model:
  cell: gru
  hidden_size: 256
  encoder_layers: 1
  decoder_layers: 1
  residual: false
  bridge: final
  dropout: 0.2
  attention: {type: bahdanau, score: additive}
training:
  max_epochs: 6
  word_dropout: 0.1
  decay_fraction: 0.7
  weight_decay: 0.1
  share_spelling: false
  exact_gradient: true
decoding: {length_penalty: 1.0}

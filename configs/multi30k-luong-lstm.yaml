# This model follows Luong, Pham and Manning (2015). It has stacked LSTMs, the general score and input feeding.
output_dir: runs/multi30k-luong-lstm
data:
  source_lang: en
  target_lang: de
  train: {corpus: multi30k, split: train}
  valid: {corpus: multi30k, split: val}
  test: {corpus: multi30k, split: test_2016_flickr}
text: {protect: false}  # The network sees the text as it is, as in the papers.
tokenizer: {vocab_size: 4000}
model:
  cell: lstm
  hidden_size: 256
  residual: false
  bridge: final
  dropout: 0.2
  attention: {type: luong, score: general, input_feeding: true}
training:
  max_epochs: 6
  word_dropout: 0.1
  decay_fraction: 0.7
  weight_decay: 0.1
  share_spelling: false
  exact_gradient: true
decoding: {length_penalty: 1.0}

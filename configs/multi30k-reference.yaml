# `make bench` trains this network in both nmt and OpenNMT-py. Its settings are chosen so that the two match,
# and not to score best.
output_dir: runs/multi30k-reference
data:
  source_lang: en
  target_lang: de
  train: {corpus: multi30k, split: train}
  valid: {corpus: multi30k, split: val}
  test: {corpus: multi30k, split: test_2016_flickr}
text: {protect: false}  # The network sees the text as it is, as in the papers.
tokenizer: {vocab_size: 8000}
model:
  hidden_size: 256
  residual: false
  dropout: 0.2
  attention: {type: luong, score: general, input_feeding: true}
training:
  max_epochs: 4
  batch_tokens: 1024
  optimizer: adamw
  learning_rate: 0.002
  word_dropout: 0.0
  consistency_weight: 0.0
decoding: {length_penalty: 1.0}

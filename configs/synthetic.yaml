# `make demo` trains this small model on the built-in synthetic corpus, which needs no download.
output_dir: runs/synthetic
data:
  source_lang: en
  target_lang: de
  train: {corpus: synthetic, split: train}
  valid: {corpus: synthetic, split: val}
  test: {corpus: synthetic, split: test}
model:
  hidden_size: 96
  dropout: 0.05
training:
  max_epochs: 5
  max_minutes: 1
  batch_tokens: 1024
  word_dropout: 0.0
  validate_every: 200

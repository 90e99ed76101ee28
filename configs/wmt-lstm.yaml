# This LSTM of 4 layers and width 1,024 is for millions of pairs, and needs a GPU.
# Point the paths at your copy of the data.
# It has not yet been run to the end, so its training settings are a starting point.
output_dir: runs/wmt-lstm
data:
  source_lang: en
  target_lang: de
  train: {source: wmt/train.en, target: wmt/train.de}
  valid: {source: wmt/newstest2013.en, target: wmt/newstest2013.de}
  test: {source: wmt/newstest2014.en, target: wmt/newstest2014.de}
tokenizer: {vocab_size: 32000}
model:
  cell: lstm
  hidden_size: 1024
  encoder_layers: 4
  decoder_layers: 4
  dropout: 0.1
  attention: {heads: 8}
training:
  max_steps: 100000
  batch_tokens: 8192
  accumulate: 4        # This is for one GPU. Divide it by the number of GPUs.
  learning_rate: 0.001
  warmup_steps: 2000
  word_dropout: 0.0
  consistency_weight: 0.0
  share_spelling: false
  validate_every: 2500
  save_every: 1000

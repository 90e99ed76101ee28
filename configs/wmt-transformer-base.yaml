# This is the base Transformer of Vaswani et al. (2017), and needs a GPU.
# Point the paths at your copy of the data.
# It has not yet been run to the end, so its training settings are a starting point.
output_dir: runs/wmt-transformer-base
data:
  source_lang: en
  target_lang: de
  train: {source: wmt/train.en, target: wmt/train.de}
  valid: {source: wmt/newstest2013.en, target: wmt/newstest2013.de}
  test: {source: wmt/newstest2014.en, target: wmt/newstest2014.de}
tokenizer: {vocab_size: 32000}
model:
  type: transformer
  hidden_size: 512
  feedforward_size: 2048
  encoder_layers: 6
  decoder_layers: 6
  norm: post
  dropout: 0.1
  attention: {heads: 8}
training:
  max_steps: 100000
  batch_tokens: 8192
  accumulate: 3        # This is for one GPU. Divide it by the number of GPUs.
  optimizer: adamw
  learning_rate: 0.0007
  warmup_steps: 4000
  weight_decay: 0.0
  word_dropout: 0.0
  consistency_weight: 0.0
  validate_every: 2500
  save_every: 1000
decoding: {beam_size: 4}

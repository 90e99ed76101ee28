output_dir: run
data:
  source_lang: en
  target_lang: de
  train: pairs.tsv
tokenizer:
  vocab_size: 60
  shared: false
model:
  cell: gru
  hidden_size: 8
  encoder_layers: 1
  decoder_layers: 1
  residual: false
  bridge: attention
  attention:
    type: bahdanau
    query: learned
    heads: 2
    window: local_p
  dropout: 0.0
training:
  max_steps: 200
  optimizer: adamw
  learning_rate: 0.02
  word_dropout: 0.0
  precision: fp32
  validate_every: 95

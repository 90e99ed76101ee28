output_dir: run
data:
  source_lang: en
  target_lang: de
  train: pairs.tsv
tokenizer:
  vocab_size: 60
model:
  type: transformer
  hidden_size: 8
  feedforward_size: 16
  encoder_layers: 1
  decoder_layers: 1
  dropout: 0.0
training:
  max_steps: 200
  optimizer: muon
  learning_rate: 0.02
  word_dropout: 0.0
  precision: fp32
  validate_every: 95

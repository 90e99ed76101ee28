output_dir: run
data:
  source_lang: en
  target_lang: de
  train: pairs.tsv
tokenizer:
  vocab_size: 80
model:
  hidden_size: 16
  encoder_layers: 1
  decoder_layers: 2
  dropout: 0.0
  attention:
    score: location
    coverage: true
training:
  max_steps: 200
  optimizer: muon
  learning_rate: 0.02
  word_dropout: 0.0
  precision: fp32
  validate_every: 95
  save_every: 96
  coverage_weight: 0.1

data:
  source_lang: en
  target_lang: de
  directions: forward
  min_pairs_to_split: 1000
  max_length: 100
  max_ratio: 5.0
  drop_duplicates: false
  drop_copies: false
  drop_leaks: false
  seed: 1
  memory: true
text:
  protect: true
  split: always
  normalize: nfc
tokenizer:
  type: bpe
  vocab_size: 80
  shared: true
  split_hangul: false
model:
  type: rnn
  cell: lstm
  embedding_size: 16
  hidden_size: 16
  encoder_layers: 1
  decoder_layers: 2
  bidirectional: true
  residual: true
  bridge: final
  tie_embeddings: all
  dropout: 0.0
  attention:
    type: luong
    score: scaled_general
    coverage: false
    query: last
    input_feeding: false
    heads: 1
    window: global
    selection: soft
    dropout: 0.0
training:
  max_steps: 20
  batch_tokens: 256
  accumulate: 1
  optimizer: muon
  learning_rate: 0.0002
  warmup_steps: 100
  decay_fraction: 0.9
  weight_decay: 0.0
  clip_norm: 1.0
  label_smoothing: 0.1
  word_dropout: 0.1
  subword_dropout: 0.0
  consistency_weight: 0.0
  share_spelling: true
  exact_gradient: false
  precision: fp32
  metric: bleu
  validate_every: 15
  save_every: 16
  log_every: 50
  show_samples: 3
  patience: 10
  tensorboard: false
decoding:
  beam_size: 5
  length_penalty: 1.0
seed: 1

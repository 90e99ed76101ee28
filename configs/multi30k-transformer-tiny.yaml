# This is a Transformer with the sizes of Transformer-Tiny (Wu et al. 2021).
output_dir: runs/multi30k-transformer-tiny
data:
  source_lang: en
  target_lang: de
  train: {corpus: multi30k, split: train}
  valid: {corpus: multi30k, split: val}
  test: {corpus: multi30k, split: test_2016_flickr}
model:
  type: transformer
  hidden_size: 128
  feedforward_size: 256
  encoder_layers: 4
  decoder_layers: 4
  dropout: 0.1
  attention: {heads: 4}
training:
  max_epochs: 16

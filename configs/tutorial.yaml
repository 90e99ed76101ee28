# docs/tutorial.md trains its models from this config. Each is small, and trains for only a few hundred steps.
output_dir: runs/luong
data:
  source_lang: en
  target_lang: de
  train: {corpus: multi30k, split: train}
  valid: {corpus: multi30k, split: val}
  test: {corpus: multi30k, split: test_2016_flickr}
text: {protect: false}  # The network sees the text as it is, as in the papers.
tokenizer: {vocab_size: 4000}
model:
  hidden_size: 128
  encoder_layers: 2
  decoder_layers: 2
  dropout: 0.1
training:
  max_steps: 300

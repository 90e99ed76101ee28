# The comparison in docs/attention.md starts from this config. The model is small and the run is short,
# but the decoder is deep enough for the choice of query to matter.
output_dir: runs/attention-study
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
  decoder_layers: 3
  dropout: 0.1
training:
  max_epochs: 3
  word_dropout: 0.0
  learning_rate: 0.005
  decay_fraction: 0.7
  weight_decay: 0.1
  share_spelling: false
  exact_gradient: true
decoding: {length_penalty: 1.0}

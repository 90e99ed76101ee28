# This trains the default model, an LSTM with Luong attention, on Multi30k. It takes minutes on a laptop.
output_dir: runs/multi30k-en-de
data:
  source_lang: en
  target_lang: de
  train: {corpus: multi30k, split: train}
  valid: {corpus: multi30k, split: val}
  test: {corpus: multi30k, split: test_2016_flickr}
training:
  max_epochs: 10

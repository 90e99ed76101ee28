# The best RNN recipe run so far on the Multi30k training set alone. scripts/score_like_papers.py scores it as papers do.
output_dir: runs/multi30k-en-de-best
data:
  source_lang: en
  target_lang: de
  train: {corpus: multi30k, split: train}
  valid: {corpus: multi30k, split: val}
  test: {corpus: multi30k, split: test_2016_flickr}
model:
  hidden_size: 192
  dropout: 0.15
training:
  max_minutes: 34
  word_dropout: 0.1
  consistency_weight: 1.0
  validate_every: 1000

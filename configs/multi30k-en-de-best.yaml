# This is the best recipe that we found for the Multi30k training set.
# scripts/score_like_papers.py scores it as papers do.
output_dir: runs/multi30k-en-de-best
data:
  source_lang: en
  target_lang: de
  train: {corpus: multi30k, split: train}
  valid: {corpus: multi30k, split: val}
  test: {corpus: multi30k, split: test_2016_flickr}
text: {protect: false}  # The network sees the text as it is, as in the papers.
tokenizer: {vocab_size: 12000}
model:
  hidden_size: 192
  dropout: 0.15
training:
  max_epochs: 28
  word_dropout: 0.1
  consistency_weight: 1.0
  validate_every: 2000
decoding: {length_penalty: 1.5}

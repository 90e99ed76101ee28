output_dir: run
data:
  source_lang: en
  target_lang: de
  train: pairs.tsv
training:
  init_from: parent
  max_steps: 20
  precision: fp32
  validate_every: 15
  save_every: 16

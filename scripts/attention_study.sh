#!/usr/bin/env bash
# Makes the tables of docs/attention.md. Run it from the repository root; run it again to resume.
set -euo pipefail
sweep() { nmt sweep --config configs/multi30k-attention-study.yaml "$@"; }

for type in luong bahdanau; do
  sweep --seeds 3 --vary model.attention.type=$type --vary model.attention.query=last,sum
done
sweep --seeds 3 --vary model.decoder_layers=4 --vary model.attention.query=last,sum

small=runs/attention-study-small
stateful='{type: bahdanau}, {type: bahdanau, coverage: true}, {type: bahdanau, score: location}, {type: luong}, {type: none}'
sweep --seeds 1 --set output_dir=$small --set model.decoder_layers=1 --set training.exact_gradient=false \
  --vary "model.attention=$stateful"
nmt plot length $small/attention=type-{none,bahdanau,luong}/seed-1 \
  --label "No attention" --label Bahdanau --label Luong --output docs/length.png

variants='{type: none}, {score: dot}, {score: general}, {score: additive},
  {input_feeding: true}, {query: learned}, {heads: 4}, {window: local_m}, {window: local_p}, {selection: hard}'
sweep --seeds 1 --vary "model.attention=$variants"
sweep --seeds 1 --vary model.bridge=attention
sweep --seeds 1 --vary model.type=transformer

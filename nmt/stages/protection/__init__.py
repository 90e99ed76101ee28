"""Protects names, numbers, codes, tags and case in a model with `text.protect: true`.

A small network garbles what it has rarely seen. So each such span is replaced by a slot, one of the tokens ⓵ to ⓼,
which the network has learnt to copy, and is put back afterwards. Tags are taken out, and placed by word alignment.

The stages are in `formatting.py`, `surroundings.py` and `spans.py`. The last uses `marking.py` to choose the spans,
`slots.py` to replace them, and `placing.py` for tags. They consult `statistics.py` and `lexicon.py`, which
`learning.py` and `alignment.py` learn before training. `augmentation.py` makes the training pairs that teach slots.
With a glossary, `terms.py` decides which terms get a slot.
"""

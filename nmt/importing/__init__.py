"""Turns a public model into an ordinary model folder, so that nothing after it knows where the weights came from.

`folder.py` has the steps in order. `files.py` fetches the files, and `marian.py` and `t5.py` each describe one family
as a `Network` (`network.py`). `vocabulary.py` puts its subwords into our order and adds the slots, and
`statistics.py` makes from the vocabulary what a run would have learnt from its corpus.
"""

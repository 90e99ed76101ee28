"""Defines the networks in plain PyTorch, as the papers give them.

Start with seq2seq.py. For an RNN, go on to encoder.py, decoder.py, attention.py and scores.py. The Transformer is all
in transformer.py.

Tensors are batch first. In shapes, B is the batch, K the hypotheses of a beam, S the source positions, T the target
positions, Q the queries, H the heads, D a width and V the vocabulary. In a mask, true marks a real token, not padding.
"""

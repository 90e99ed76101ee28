"""Writes a model as a folder to share, for PyTorch or as graphs for ONNX Runtime."""

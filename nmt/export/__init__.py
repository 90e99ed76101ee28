"""Writes a model as graphs for ONNX Runtime."""

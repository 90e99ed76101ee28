"""Runs ONNX exports with ONNX Runtime. This back end needs no torch."""

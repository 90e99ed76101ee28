"""The ONNX Runtime back end. It needs no torch."""

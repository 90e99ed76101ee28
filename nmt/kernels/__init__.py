"""Wraps the optional C++ kernels for a CPU. Every call goes through `binding.py`, which checks each tensor."""

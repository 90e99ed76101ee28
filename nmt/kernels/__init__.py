"""Optional C++ kernels for a CPU. Each has one function here, and every call goes through `binding.py`."""

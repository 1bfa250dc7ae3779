"""The Python API, which `ttmlir_py` exports and the commands call."""

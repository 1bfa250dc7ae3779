"""The parts of `tools/fuzz_inputs.py`: damaged files, and what the commands must do with them."""

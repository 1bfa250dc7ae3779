"""Checks a binary against the TTIR that it came from, and names the op at which it goes wrong."""

from ttmlir_py.checking.faults import Fault
from ttmlir_py.checking.verdicts import Verdict, check, inputs_for

__all__ = ["Fault", "Verdict", "check", "inputs_for"]

"""The reference evaluator: TTIR as it is written, at high precision, through no pass."""

from ttmlir_py.passes.reference.evaluator import Precision, Reference, references

__all__ = ["Precision", "Reference", "references"]

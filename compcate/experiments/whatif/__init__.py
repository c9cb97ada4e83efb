"""What-ifs in a domain: beside its simulator and a unitary model, and as scripts."""

from compcate.experiments.whatif.in_domain import UnitaryAnswer, simulated, unitary_answer, unitary_models, what_if_in

__all__ = ["UnitaryAnswer", "simulated", "unitary_answer", "unitary_models", "what_if_in"]

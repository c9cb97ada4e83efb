"""Every kind of record that a model file can hold. docs/model-file.md lists the same, and a test compares them.

Kinds and keys are the format, and outlive any renaming in the code: only a `Kind`'s home and attributes follow that.
Any other change needs a new format number and an upgrade.
"""

from compcate.models.storage.schema import compositional, shared, unitary

KINDS = shared.KINDS | compositional.KINDS | unitary.KINDS

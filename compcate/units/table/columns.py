"""The columns of the units table, and its limits."""

REQUIRED = ("unit_id", "node_id", "parent_id", "component")
TIMING = ("span_start_ms", "span_end_ms")
RESERVED = (
    *REQUIRED,
    *("treatment", "outcome", "unit_outcome", "unit_outcome_at_least", "other_arm_unknown"),
    *("run_id", "input_role", "component_group", *TIMING),
)
MAX_DEPTH = 5_000
MAX_CLASSES = 500
MAX_COVARIATES = 500
MAX_MAGNITUDE = 1e30

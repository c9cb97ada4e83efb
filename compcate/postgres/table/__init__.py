"""From plans to a units table: pairing, each operator's own time, and its covariates."""

from compcate.postgres.table.rows import ARMS, OVERHEAD, PlanTable, plan_table, plan_table_by_arm

__all__ = ["ARMS", "OVERHEAD", "PlanTable", "plan_table", "plan_table_by_arm"]

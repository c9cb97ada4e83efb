"""PostgreSQL plans as units. Nothing imported here connects to a database; `compcate.postgres.collect` does."""

from compcate.postgres.plan import Plan
from compcate.postgres.reading import read_plans
from compcate.postgres.table import PlanTable, plan_table, plan_table_by_arm

__all__ = ["Plan", "PlanTable", "plan_table", "plan_table_by_arm", "read_plans"]

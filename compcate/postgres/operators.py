"""One node of a plan, and the families that PostgreSQL's operators fall into."""

from dataclasses import dataclass

JOINS = ("Nested Loop", "Hash Join", "Merge Join")
MANY_INPUTS = ("Append", "Merge Append", "BitmapAnd", "BitmapOr")
_FAMILIES = {
    "scan": ("BitmapAnd", "BitmapOr"),
    "join": (*JOINS, "Hash"),
    "sort": ("Sort", "Incremental Sort"),
    "aggregate": ("Aggregate", "Group", "WindowAgg", "Unique", "SetOp"),
    "append": ("Append", "Merge Append", "Recursive Union"),
    "cache": ("Materialize", "Memoize"),
    "gather": ("Gather", "Gather Merge"),
    "output": ("Result", "ProjectSet", "Limit"),
    "write": ("ModifyTable", "LockRows"),
}
_FAMILY_OF = {kind: family for family, kinds in _FAMILIES.items() for kind in kinds}


@dataclass(frozen=True)
class Operator:
    """One node, as it is known before the query runs. Costs and rows are for one full run of it."""

    kind: str
    parent: int  # -1 for the root
    role: str  # "Input", "InitPlan" (which includes CTEs) or "SubPlan"
    subplan: str
    relation: str
    alias: str
    cte: str
    variant: str
    startup_cost: float
    total_cost: float
    rows: float
    width: float
    partitions: float
    workers: float
    filters: str
    matches: str
    keys: tuple[str, ...]

    @property
    def expressions(self) -> str:
        return " ".join((self.filters, self.matches, *self.keys))

    @property
    def family(self) -> str:
        return _FAMILY_OF.get(self.kind, "scan" if " Scan" in self.kind else "other")

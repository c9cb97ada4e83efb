"""One node of a plan, and the families that PostgreSQL's operators fall into."""

from dataclasses import dataclass

JOINS = ("Nested Loop", "Hash Join", "Merge Join")
MANY_INPUTS = ("Append", "Merge Append", "BitmapAnd", "BitmapOr")
_ONE_INPUT = (
    *("Sort", "Incremental Sort", "Limit", "Hash", "Unique", "Group", "WindowAgg", "Materialize", "Memoize"),
    *("Aggregate", "Gather", "Gather Merge", "ProjectSet", "LockRows", "SetOp", "ModifyTable", "Append"),
    *("Merge Append", "Subquery Scan", "Bitmap Heap Scan"),
)
_SCANS = (
    *("Seq", "Sample", "Index", "Index Only", "Bitmap Index", "Tid", "Tid Range", "Function", "Table Function"),
    *("Values", "CTE", "Named Tuplestore", "WorkTable", "Foreign", "Custom"),
)
# Every operator of PostgreSQL's own, with the fewest inputs that it can have.
FEWEST_INPUTS = (
    dict.fromkeys((*(f"{kind} Scan" for kind in _SCANS), "Result"), 0)
    | dict.fromkeys(_ONE_INPUT, 1)
    | dict.fromkeys((*JOINS, "Recursive Union", "BitmapAnd", "BitmapOr"), 2)
)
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

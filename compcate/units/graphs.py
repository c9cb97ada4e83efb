"""The units table as networkx graphs, and back."""

from collections.abc import Iterable

import networkx as nx
import pandas as pd

from compcate.errors import InputError, quoted


def _describes_unit(column: str) -> bool:
    return column.startswith("unit_") or column in ("run_id", "other_arm_unknown")


def pandas_to_graphs(table: pd.DataFrame) -> list[nx.DiGraph]:
    """A graph per tree. `run_id` and `unit_` columns are graph attributes; the rest are the nodes'.

    `treatment` is the graph's, or the nodes' in a run with a `run_id`. `arms` lists labels other than 0 and 1.
    """
    graphs: dict[tuple[object, ...], nx.DiGraph] = {}
    for record in table.to_dict("records"):
        row = {name: value for name, value in record.items() if not pd.isna(value) and value != ""}
        node, parent = row.pop("node_id"), row.pop("parent_id", "")
        about = {name: row.pop(name) for name in list(row) if _describes_unit(name)}
        if "treatment" in row and "run_id" not in about:
            about["treatment"] = row.pop("treatment")
        key = (about["unit_id"], about.get("run_id"), about.get("treatment"))
        graph = graphs.setdefault(key, nx.DiGraph(**table.attrs))
        graph.graph.update(about)
        graph.add_nodes_from([(node, row)])
        if parent:
            graph.add_edge(node, parent)
    return list(graphs.values())


def graphs_to_pandas(graphs: Iterable[nx.DiGraph]) -> pd.DataFrame:
    """The units table. A graph without a `unit_id` is named by its position."""
    rows, arms = [], None
    for position, graph in enumerate(graphs):
        about = {"unit_id": str(position), **graph.graph}
        arms = about.pop("arms", arms)
        if not graph.is_directed():
            raise InputError(f"Unit {quoted(about['unit_id'])} is undirected. Edges lead from an input to its parent.")
        for node, attributes in graph.nodes(data=True):
            parents = list(graph.successors(node))
            if len(parents) > 1:
                raise InputError(
                    f"Node {quoted(node)} of unit {quoted(about['unit_id'])} feeds {len(parents)} nodes, but a unit is "
                    "a tree. Edges lead from an input to its parent; if yours lead away from the root, reverse them."
                )
            rows.append({**about, **attributes, "node_id": str(node), "parent_id": str(parents[0]) if parents else ""})
    table = pd.DataFrame(rows)
    table.attrs["arms"] = arms
    return table

"""25 expressions over 12 operations on square matrices."""

import ast
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from compcate.arrays import FloatArray

# By the name that an operation has in an expression's syntax tree. Each gives a matrix of the same size.
OPERATIONS: dict[str, tuple[str, Callable[..., FloatArray]]] = {
    "MatMult": ("Multiply", np.matmul),
    "Add": ("Add", np.add),
    "Sub": ("Subtract", np.subtract),
    "Mult": ("Elementwise product", np.multiply),
    "T": ("Transpose", lambda a: a.T.copy()),
    "normalise": ("Normalise", lambda a: a / np.linalg.norm(a)),
    "inv": ("Inverse", np.linalg.inv),
    "solve": ("Solve", np.linalg.solve),
    "chol": ("Cholesky", np.linalg.cholesky),
    "qr": ("QR", lambda a: np.linalg.qr(a).Q),
    "eigh": ("Eigenvectors", lambda a: np.linalg.eigh(a).eigenvectors),
    "svd": ("SVD", lambda a: np.linalg.svd(a).U),
}
TAKE_TWO = ("MatMult", "Add", "Sub", "Mult", "solve")

EXPRESSIONS = (
    "A @ B + C",
    "inv(A) @ B",
    "T(A) @ B - C * D",
    "normalise(A @ B) + normalise(C @ D)",
    "solve(A, B @ C)",
    "A @ B @ C @ D",
    "inv(A) @ B @ A",
    "chol(T(A) @ A)",
    "qr(A + B) @ C",
    "svd(A @ B)",
    "(A + B) @ (C - D) @ T(A)",
    "solve(T(A) @ A, T(A) @ B)",
    "A - B @ inv(D) @ C",
    "eigh(A + T(A)) @ B",
    "normalise(A * B + C * D) @ T(B)",
    "A @ B - B @ A + C",
    "solve(chol(A @ T(A) + B @ T(B)), C)",
    "T(qr(A)) @ B @ C + D",
    "A @ T(B) @ inv(B @ A @ T(B) + C)",
    "normalise(((A @ B + C) @ B + D) @ B)",
    "inv(inv(A) + B @ C) * D",
    "T(svd(A - B)) @ C @ D",
    "eigh(normalise(T(A) @ A)) * (B @ C)",
    "T(normalise(A @ B * C - D) @ A) + B",
    "qr(solve(A @ B + D, C)) - chol(T(D) @ D) @ A",
)
OPERANDS = "ABCD"


@dataclass(frozen=True)
class Step:
    """One operation. An argument is an operand's letter or the position of another step, which stands after it."""

    name: str
    function: Callable[..., FloatArray]
    feeds: int
    arguments: list[str | int]


def steps(expression: str) -> list[Step]:
    """The expression's operations, the last one to run first."""
    found: list[Step] = []
    pending = [(ast.parse(expression, mode="eval").body, -1)]
    for node, feeds in pending:
        if isinstance(node, ast.Call):
            key, operands = ast.unparse(node.func), node.args
        else:
            assert isinstance(node, ast.BinOp)
            key, operands = type(node.op).__name__, [node.left, node.right]
        arguments: list[str | int] = []
        for operand in operands:
            if isinstance(operand, ast.Name):
                arguments.append(operand.id)
            else:
                arguments.append(len(pending))
                pending.append((operand, len(found)))
        found.append(Step(*OPERATIONS[key], feeds, arguments))
    return found


def unit_id(expression: int, size: int) -> str:
    return f"e{expression + 1:02}-n{size:04}"


def unit_texts() -> dict[str, str]:
    return {
        unit_id(number, size): f"{expression}  # {size} x {size}"
        for number, expression in enumerate(EXPRESSIONS)
        for size in FULL_GRID
    }


FULL_GRID = range(2, 1001)


def spaced_sizes(count: int) -> list[int]:
    """`count` distinct sizes from 2 to 1,000, closer together among the small ones."""
    return (
        (2 + np.arange(count) + np.round((len(FULL_GRID) - count) * np.linspace(0, 1, count) ** 2)).astype(int).tolist()
    )

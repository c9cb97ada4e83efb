"""The one compiled loop. Importing this module compiles it, which takes about a second."""

from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

from compcate.arrays import FloatArray, IntArray
from compcate.em4ci.learning.circuit import LANES


@intrinsic
def _add_product(context: Any, memory: Any, target: Any, left: Any, right: Any) -> Any:
    """memory[target] += memory[left] * memory[right] as one vector operation; LLVM does not find it in a loop."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        vectors = builder.bitcast(data, ir.VectorType(ir.FloatType(), LANES).as_pointer())
        places = [builder.gep(vectors, [index]) for index in arguments[1:]]
        total, first, second = (builder.load(place, align=4) for place in places)
        builder.store(builder.fadd(total, builder.fmul(first, second)), places[0], align=4)

    return numba.void(memory, target, left, right), generate


@numba.njit("void(float32[:, ::1], int32[:, ::1], int32[:, ::1])", nogil=True)
def add_products(memory: FloatArray, groups: IntArray, terms: IntArray) -> None:
    """For each group and term, add a product. Both hold (target, left, right), and their sums are the addresses."""
    for g in range(groups.shape[0]):
        target, left, right = groups[g, 0], groups[g, 1], groups[g, 2]
        for t in range(terms.shape[0]):
            _add_product(memory, target + terms[t, 0], left + terms[t, 1], right + terms[t, 2])

"""Many rows as mixtures of a few of them, so that only those few need to meet a very large matrix.

A message holds a number for each state of its latents, but the samples can tell only so many states apart. Far past
that k_hyp, the rows' messages lie in a narrow space. Nothing is taken on trust: a row whose product could be wrong
anywhere by more than MOST_ERROR is multiplied in full.
"""

import numpy as np

from compcate.arrays import FloatArray

# The bound on each cell of a product, as a share of it, and so on the share of a row's expected counts that can be
# misplaced. It holds if all errors have one sign; they do not, and what is left is far smaller.
MOST_ERROR = 2e-3
_AIM = 0.04 * MOST_ERROR  # a row's root mean square error, at which its worst cell seldom fails
_SAMPLED_COLUMNS = 1024  # that choose the rows and fit the mixtures; all columns are checked
_MOST_KEPT = 0.7  # the share of rows past which mixing saves less than it costs
_TINY = 1e-30


class Spanned:
    """`rows @ matrix`, where neither has a negative number. The rows are `mixtures @ basis`, but for the `others`."""

    def __init__(self, rows: FloatArray, matrix: FloatArray, out: FloatArray) -> None:
        """Writes the product to `out`."""
        self.rows = rows
        size = rows.mean(axis=1, keepdims=True) + _TINY
        typical = (1 / size.T) @ rows / len(rows) + _TINY
        self.basis, self.mixtures = _interpolation(rows, size, typical)
        self.others = np.arange(len(rows))
        if len(self.basis):
            # |error| <= worst * typical, and so |error @ matrix| <= worst * (typical @ matrix).
            error = self.mixtures @ self.basis
            error -= rows
            error /= typical
            worst = np.abs(error, out=error).max(axis=1)
            products = np.vstack([self.basis, typical]) @ matrix
            np.matmul(self.mixtures, products[:-1], out=out)
            least = (out / (products[-1] + _TINY)).min(axis=1)
            self.others = np.flatnonzero(~(worst <= MOST_ERROR * least))
            self.mixtures[self.others] = 0
        out[self.others] = rows[self.others] @ matrix

    def of_matrix(self, gradient: FloatArray, out: FloatArray) -> None:
        """Writes the matrix's gradient, `rows.T @ gradient`, from that of the product."""
        rows = np.vstack([self.basis, self.rows[self.others]])
        np.matmul(rows.T, np.vstack([self.mixtures.T @ gradient, gradient[self.others]]), out=out)
        np.maximum(out, 0, out=out)


def _interpolation(rows: FloatArray, size: FloatArray, typical: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Some rows, and each row as a mixture of those; none if it would take too many.

    This is an interpolative decomposition, by a pivoted Cholesky factoring of the rows' inner products.
    """
    from scipy.linalg import lapack, solve_triangular

    columns = np.sort(np.random.default_rng(0).permutation(rows.shape[1])[:_SAMPLED_COLUMNS])
    sample = rows.take(columns, axis=1).astype(float) / size / typical[:, columns]
    factor, order, rank, _ = lapack.dpstrf(sample @ sample.T, tol=len(columns) * _AIM**2)
    if not 0 < rank <= _MOST_KEPT * min(sample.shape):
        return rows[:0], rows[:, :0]
    order -= 1
    kept, mixtures = order[:rank], np.empty((len(rows), rank), rows.dtype)
    fitted = solve_triangular(factor[:rank, :rank], np.triu(factor[:rank]), check_finite=False)
    mixtures[order] = fitted.T * size[order] / size[kept].T
    return rows[kept], mixtures

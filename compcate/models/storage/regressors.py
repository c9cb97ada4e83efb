"""Any fitted scikit-learn regressor in a model file, through skops, which runs no code from the file."""

import io
import re
import zipfile
from dataclasses import dataclass
from typing import Any

import numpy as np
import sklearn
from numpy.typing import NDArray

from compcate.errors import InputError, quoted
from compcate.io.files import MAX_BYTES

# Beyond what skops trusts. Whole packages cannot be trusted: NumPy and scikit-learn hold functions that run code.
_TRUSTED = re.compile(
    r"""sklearn\.(
        tree\._tree\.Tree
        | ensemble\._hist_gradient_boosting\.predictor\.TreePredictor
        | gaussian_process\.kernels\.[A-Z]\w+
        | neighbors\._(kd_tree\.KDTree | ball_tree\.BallTree)
        | metrics\.(_dist_metrics\.\w+Distance(32|64) | _scorer\._\w*Scorer | _regression\.\w+_(error|score))
        | model_selection\._split\.\w*(Fold|Split|Out)
        | feature_selection\.(_univariate_selection\.[fr] | _mutual_info\.mutual_info)_regression
        | neural_network\._stochastic_optimizers\.\w+Optimizer
        | _loss\.(loss\.[A-Z]\w+ | _loss\.Cy\w+)
    )
    | scipy\.interpolate\._bsplines\.BSpline
    | scipy\._(lib|external)\.array_api_compat\.numpy\._aliases\.asarray""",
    re.VERBOSE,
)


@dataclass(frozen=True, eq=False)
class FrozenRegressor:
    """A regressor, fitted or not, as skops wrote it."""

    sklearn_version: str
    content: NDArray[np.uint8]


def freeze(regressor: Any) -> FrozenRegressor:
    """The regressor as plain bytes. What could not be opened again is refused now."""
    import skops.io

    name = type(regressor).__name__
    try:
        content = skops.io.dumps(regressor, compression=zipfile.ZIP_DEFLATED, compresslevel=1)
        foreign = [kind for kind in skops.io.get_untrusted_types(data=content) if not _TRUSTED.fullmatch(kind)]
    except Exception as error:  # skops lets through whatever the object's own methods raise
        raise InputError(f"This {name} cannot be saved in a model file: {error}") from None
    if foreign:
        raise InputError(
            f"This {name} cannot be saved, because it holds {quoted(foreign[0])}. A model file runs no code, "
            "so it takes only scikit-learn's own estimators and NumPy's element-wise functions."
        )
    return FrozenRegressor(sklearn.__version__, np.frombuffer(content, np.uint8))


def thaw(frozen: FrozenRegressor) -> Any:
    """The regressor that `freeze` was given."""
    import skops.io

    if str(frozen.sklearn_version).split(".")[:2] != sklearn.__version__.split(".")[:2]:
        raise InputError(
            f"The model holds a regressor of scikit-learn {frozen.sklearn_version}, and this is scikit-learn "
            f"{sklearn.__version__}. Install that version, or fit the model again."
        )
    try:
        content = frozen.content.tobytes()
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist()) > 4 * MAX_BYTES:
            raise ValueError("too large")
        ours = [kind for kind in skops.io.get_untrusted_types(data=content) if _TRUSTED.fullmatch(kind)]
        regressor = skops.io.loads(content, trusted=ours)
        _check_trees(regressor)
    except Exception:  # as above
        raise InputError("The model's regressor is damaged, or holds code that is not scikit-learn's.") from None
    return regressor


def _check_trees(regressor: Any) -> None:
    """scikit-learn follows the links in a tree without checking them, so a bad one would crash the process."""
    waiting, seen = [regressor], set()
    while waiting:
        item = waiting.pop()
        if id(item) in seen:
            continue
        seen.add(id(item))
        if type(item).__name__ == "Tree":
            inner = item.children_left != -1
            _check_links(inner, item.children_left, item.children_right)
            if ((item.feature[inner] < 0) | (item.feature[inner] >= item.n_features)).any():
                raise ValueError("A tree splits on a column that it does not have.")
        elif type(item).__name__ == "TreePredictor":
            _check_links(item.nodes["is_leaf"] == 0, item.nodes["left"], item.nodes["right"])
        elif isinstance(item, dict):
            waiting += item.values()
        elif isinstance(item, list | tuple):
            waiting += item
        elif isinstance(item, np.ndarray) and item.dtype == object:
            waiting += list(item.flat)
        elif isinstance(item, sklearn.base.BaseEstimator):
            waiting += vars(item).values()


def _check_links(inner: NDArray[np.bool_], left: NDArray[np.integer], right: NDArray[np.integer]) -> None:
    children = np.column_stack([left, right])[inner]
    if not len(inner) or ((children <= np.flatnonzero(inner)[:, None]) | (children >= len(inner))).any():
        raise ValueError("A tree has a link that does not lead down.")

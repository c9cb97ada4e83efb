from dataclasses import replace

import numpy as np
import pytest
import skops.io
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.linear_model import Ridge, TweedieRegressor
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, SplineTransformer
from sklearn.svm import SVR

from compcate.errors import InputError
from compcate.models import storage
from compcate.models.storage.regressors import freeze, thaw

X = np.random.default_rng(0).random((60, 3))
Y = 1 + X.sum(axis=1)


@pytest.mark.parametrize(
    "regressor",
    [
        RandomForestRegressor(3),
        GradientBoostingRegressor(n_estimators=3),
        HistGradientBoostingRegressor(max_iter=3),
        GaussianProcessRegressor(),
        KNeighborsRegressor(),
        MLPRegressor(hidden_layer_sizes=4, tol=1),
        SVR(),
        TweedieRegressor(),
        make_pipeline(FunctionTransformer(np.log1p), SplineTransformer(), Ridge()),
        GridSearchCV(Ridge(), {"alpha": [1, 2]}, cv=KFold(2), scoring="r2"),
        TransformedTargetRegressor(func=np.log, inverse_func=np.exp),
    ],
    ids=lambda regressor: type(regressor).__name__,
)
def test_a_saved_regressor_predicts_the_same(regressor):
    content = storage.pack(regressor.fit(X, Y))
    np.testing.assert_array_equal(storage.unpack(content, "file").predict(X / 2), regressor.predict(X / 2))


def halve(x):
    return x / 2


def test_a_users_own_function_is_refused_by_name_when_saving():
    with pytest.raises(InputError, match=r"cannot be saved.*halve"):
        freeze(make_pipeline(FunctionTransformer(halve), Ridge()).fit(X, Y))


def test_a_file_that_names_another_function_is_not_opened():
    content = np.frombuffer(skops.io.dumps(FunctionTransformer(np.loadtxt)), np.uint8)
    with pytest.raises(InputError, match="not scikit-learn's"):
        thaw(replace(freeze(Ridge()), content=content))


def test_a_tree_with_a_broken_link_is_not_opened():
    forest = RandomForestRegressor(2).fit(X, Y)
    forest.estimators_[1].tree_.children_left[0] = 10**6
    with pytest.raises(InputError, match="damaged"):
        thaw(freeze(forest))


def test_another_scikit_learn_is_named():
    with pytest.raises(InputError, match=r"scikit-learn 0\.1\.0, and this is scikit-learn \d"):
        thaw(replace(freeze(Ridge()), sklearn_version="0.1.0"))

from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from compcate.models import storage
from compcate.models.tree_arrays import TreeArrays


def sample(seed):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(0, 3, (300, 4))
    y = np.log(x).sum(axis=1)
    x[rng.random(x.shape) < 0.1] = np.nan
    return x, y


@pytest.mark.parametrize("outputs", [1, 2])
@pytest.mark.parametrize("regressor", [RandomForestRegressor(7), ExtraTreesRegressor(7), DecisionTreeRegressor()])
def test_saved_trees_predict_exactly_as_scikit_learn_does(regressor, outputs):
    x, y = sample(0)
    regressor.set_params(random_state=0).fit(x, y if outputs == 1 else np.column_stack([y, y**2]))
    trees = storage.unpack(storage.pack(TreeArrays.from_sklearn(regressor)), "file")
    members = getattr(regressor, "estimators_", [regressor])
    thresholds = members[0].tree_.threshold
    new = np.vstack([sample(1)[0], np.tile(thresholds[np.isfinite(thresholds), None], 4)])
    np.testing.assert_array_equal(trees.predict(new), regressor.predict(new))
    np.testing.assert_array_equal(trees.predict_each(new), [member.predict(new) for member in members])


@pytest.mark.parametrize(("field", "value"), [("children", 0), ("children", 10**6), ("feature", 4), ("roots", -1)])
def test_arrays_that_point_outside_the_tree_are_refused(field, value):
    trees = TreeArrays.from_sklearn(DecisionTreeRegressor(random_state=0).fit(*sample(0)))
    changed = getattr(trees, field).copy()
    changed[0] = value
    with pytest.raises(ValueError, match="do not describe trees"):
        replace(trees, **{field: changed})


def test_input_of_another_width_is_refused():
    trees = TreeArrays.from_sklearn(DecisionTreeRegressor(random_state=0).fit(*sample(0)))
    with pytest.raises(ValueError, match="4 columns"):
        trees.predict(np.zeros((2, 3)))

"""What a user of EconML would write: read a units table, flatten it, and fit the X-learner on random forests."""

import sys

import pandas as pd
from econml.metalearners import XLearner
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

rows = pd.read_csv(sys.argv[1])
roots = rows[rows["parent_id"].isna()].set_index("unit_id")
by_class = rows.drop(columns=["node_id", "parent_id", "treatment", "outcome"]).groupby(["unit_id", "component"])
x = pd.concat([by_class.mean().unstack(), by_class.size().unstack()], axis=1).fillna(0).loc[roots.index].to_numpy()
learner = XLearner(models=RandomForestRegressor(100), propensity_model=RandomForestClassifier(100))
learner.fit(roots["outcome"], roots["treatment"], X=x).effect(x)

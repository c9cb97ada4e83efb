"""Estimators that see each unit as one flat vector: the baselines that compositional models are compared with."""

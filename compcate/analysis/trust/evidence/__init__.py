"""What all checks share: the measured runs, their folds, and what models predict for units that they never saw."""

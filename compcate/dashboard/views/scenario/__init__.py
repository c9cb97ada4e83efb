"""The scenario that Units, Compare and What if share."""

"""From measured units to a fitted model."""

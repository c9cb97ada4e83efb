"""EM4CI beside its baselines: on one query, on the poster's benchmarks, and on a scenario's average effect."""

"""The web pages' controls, caches and background jobs. No statistics."""

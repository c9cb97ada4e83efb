"""The evidence of the checks, and the report that holds it."""

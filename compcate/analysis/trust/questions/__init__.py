"""A file for each check: what it computes, and its verdict."""

"""What the pages run on: background jobs, their caches, and a visitor's view."""

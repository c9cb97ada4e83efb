"""What changed between two arms as measured, and the views of traced requests."""

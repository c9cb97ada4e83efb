"""What a mechanism sees of a component, and the measured components that it learns from."""

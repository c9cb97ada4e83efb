"""Controls and displays that any page can use."""

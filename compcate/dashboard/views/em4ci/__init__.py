"""The parts of the EM4CI page."""

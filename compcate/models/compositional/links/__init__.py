"""Links: how inputs and covariates set the scale of an outcome, and so how it goes on beyond training."""

"""A few smooth terms and their products, chosen by Bayesian evidence."""

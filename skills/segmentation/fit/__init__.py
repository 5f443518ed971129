"""The stages of a fit. The agents and the estimator both call them."""

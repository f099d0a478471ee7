"""Each kind of model with its estimator, and the model file."""

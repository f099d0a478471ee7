"""Estimators and a splitter that follow scikit-learn's conventions, without needing it."""

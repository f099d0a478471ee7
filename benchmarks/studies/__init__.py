"""The studies behind docs/validation.md. Each gives its tables by name."""

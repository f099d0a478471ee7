"""The guard against pooling rows that are different things."""

"""The guard against averaging or kriging together rows that are different things."""

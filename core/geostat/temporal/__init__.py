"""Kriging over several periods, which TIME_FIELD asks for."""

"""Equally likely surfaces that honour the monitors, at any number of places.

A surface is drawn from the prior, and kriged from its own values at the monitors. What that
kriging misses is a draw of the model's error, which is then added to the real prediction.
"""

from .errors import Draws

__all__ = ["Draws"]

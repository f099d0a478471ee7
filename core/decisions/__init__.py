"""From a map to a decision: possible maps, shares over a limit, next samples, and health impact."""

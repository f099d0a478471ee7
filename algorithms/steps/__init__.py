"""Parameters and steps that several tools share."""

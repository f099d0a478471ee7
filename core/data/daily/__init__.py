"""Annual averages of daily and hourly tables."""

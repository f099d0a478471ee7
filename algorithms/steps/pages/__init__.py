"""Put layers on a printed page."""

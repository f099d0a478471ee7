"""The parts of the benchmark that times every algorithm through every interface."""

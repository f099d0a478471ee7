"""What an algorithm is made of: its base class, its parameters and a run."""

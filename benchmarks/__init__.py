"""Speed, as ratios to peers in the same run. Start them with scripts/bench."""

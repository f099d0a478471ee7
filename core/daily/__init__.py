"""From daily measurements to annual means."""

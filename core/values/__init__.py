"""Read numbers, categories and dates as users really type them."""

"""Stage outputs, read them back and deliver them."""

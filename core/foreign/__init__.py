"""Read models that other libraries trained. What cannot be reproduced exactly is refused."""

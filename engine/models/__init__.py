"""Network architectures, and the card that travels with their weights."""

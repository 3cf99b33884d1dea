"""Finding cases, taking notes on them and presenting them."""

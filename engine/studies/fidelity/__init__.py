"""The fidelity study: each test measures cases a batch at a time, then summarises them."""

"""The parts of the Fidelity page, one for each test of a stored study."""

"""Testing an explanation by masking what it points at."""

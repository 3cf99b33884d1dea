"""What brings a notes file of an earlier format up to date."""

# For each format, the statements that turn it into the next.
STEPS = {
    # Format 1 did not record which class a map was for. That is left empty, never guessed.
    1: (
        "ALTER TABLE notes ADD COLUMN target TEXT DEFAULT ''",
        "ALTER TABLE notes ADD COLUMN versus TEXT DEFAULT ''",
        "ALTER TABLE notes ADD COLUMN withdrawn INTEGER DEFAULT 0",
    ),
}

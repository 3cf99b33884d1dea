"""Both papers' ablations: the variants, their runs, and how they compare."""

"""Reading the classifiers that other programs saved, without running anything in their files."""

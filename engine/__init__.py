"""LesionLens: train skin-lesion classifiers, explain them, and test the explanations."""

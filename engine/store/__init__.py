"""The only code that knows the layout of a model folder, of trained/ and of a workspace."""

"""scikit-learn transformers from a list of clips to a list of (frames, dimension) arrays."""

"""What kernels are made of: compilation, vectors, tiles, working arrays and threads."""

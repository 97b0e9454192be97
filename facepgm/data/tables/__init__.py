"""Tables as people save them, read as checked rows of cells."""

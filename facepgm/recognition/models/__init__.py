"""The builders that the catalogue names, a module a family."""

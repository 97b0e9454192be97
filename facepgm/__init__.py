"""Temporal models of faces as graphs."""

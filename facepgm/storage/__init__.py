"""Versioned files that hold no code."""

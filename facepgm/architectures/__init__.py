"""Builders of ready-made networks."""

"""Simulated people. No number here comes from real recordings."""

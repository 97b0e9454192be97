"""Expectation-maximisation and its starting values."""

"""Faces as arrays: landmark schemes, alignment, regions, FACS tables and frame sampling."""

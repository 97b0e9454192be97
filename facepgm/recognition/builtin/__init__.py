"""The recogniser of action units that comes with facepgm, and needs no training data."""

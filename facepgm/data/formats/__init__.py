"""A reader for each kind of recording, label file and corpus."""

"""Named models over clips: features and a classifier, found through a catalogue."""

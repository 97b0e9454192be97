"""Models to and from other toolkits. What a toolkit cannot express is refused by name."""

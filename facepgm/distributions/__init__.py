"""Parameters of the nodes of a network, and how each scores and learns."""

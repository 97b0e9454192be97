"""Networks: variables, their parents and their topologies."""

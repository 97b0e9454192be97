"""The one exact engine: a network becomes a plan, and kernels run it."""

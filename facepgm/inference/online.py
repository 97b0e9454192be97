"""Filtering a frame at a time."""

from facepgm.inference.parameters import Parameters


class OnlineFilter:
    def __init__(self, parameters: Parameters, lag: int) -> None:
        raise NotImplementedError

"""`facepgm info`"""

from facepgm.cli.options import Data


def command(data: Data) -> None:
    """Say what is read from DATA: clips, subjects, frames, labels, and what is left out."""
    from facepgm.data import read_corpus
    from facepgm.data.summary import summary

    print(summary(read_corpus(data)))

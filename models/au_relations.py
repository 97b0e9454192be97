"""Related action units: a graph of the units, and a chain for each on the regions that it moves.

Units that share a region each count its evidence, so it has a weight below 1.
`--model au-relations` learns the graph from the training labels with pgmpy.
"""

from pathlib import Path

import facepgm as fp

PARENTS = {"AU1": [], "AU2": ["AU1"], "AU4": ["AU1", "AU2"], "AU5": ["AU2"]}


def network(dimension: int = 20) -> fp.Network:
    net = fp.Network("Related AUs")
    for name, parents in PARENTS.items():
        net.discrete(name, ["absent", "present"], given=parents, static=True, pseudo_count=0.5)
    for name in PARENTS:
        chain = f"Phase {name}"
        phase = net.discrete(chain, 3, given=[fp.previous(chain)], topology=fp.left_to_right())
        net.gaussian(
            f"V {name}", dimension, [name, phase], covariance="full", tied=True, weight=0.1
        )
    return net


if __name__ == "__main__":
    network().draw(Path(__file__).with_suffix(".svg"))

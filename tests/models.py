"""Small models whose answers can be worked out by hand."""

import facepgm as fp


def umbrella():
    net = fp.Network()
    state = net.discrete("S", 2, given=[fp.previous("S")])
    net.discrete("y", 2, given=[state])
    moves = fp.Table([[0.7, 0.3], [0.3, 0.7]], start=[0.5, 0.5])
    return fp.Model(net, {"S": moves, "y": fp.Table([[0.9, 0.1], [0.2, 0.8]])})


def left_to_right_pair(a, b, end="any"):
    net = fp.Network()
    state = net.discrete("S", 2, given=[fp.previous("S")], topology=fp.left_to_right(end=end))
    net.gaussian("V", 1, given=[state])
    moves = fp.Table([[0.5, 0.5], [0, 1]], start=[1, 0])
    return fp.Model(net, {"S": moves, "V": fp.Gaussian([[a], [b]], [[1], [1]])})

"""A study of your own, to copy and edit: python studies/own_study.py [DATA] --out DIR"""

import facepgm as fp
from facepgm.cli.scripts import Run, script
from facepgm.study import Arm, Contrast


def network(classes: list[str], dimension: int, tied: bool = False) -> fp.Network:
    net = fp.Network("Four phases")
    au = net.discrete("AU", classes, static=True)
    s = net.discrete("S", 4, given=[au, fp.previous("S")], topology=fp.left_to_right())
    net.gaussian("V", dimension, given=[au, s], covariance="full", tied=tied, variance_floor=0.01)
    return net


def main(run: Run) -> None:
    """Does one covariance for all states help, on displacement from the first frame?"""
    shared = {"features": "displacement"}
    arms = [Arm("free", network, shared), Arm("tied", network, shared | {"tied": True})]
    tying = [Contrast("tying", "free", "tied")]
    run.finish(run.cross_validate(run.corpus(), [*arms, "majority", "static"], contrasts=tying))


if __name__ == "__main__":
    script(main)

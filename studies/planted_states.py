"""Whether `facepgm states` finds what is planted in simulated studies, and nothing else."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from facepgm import find_states
from facepgm.cli.scripts import Run, script
from facepgm.data import simulate_states
from facepgm.errors import DataError
from facepgm.study.states import States

PLANTED = (3, 4, 5, 6, 7, 8, 3, 5, 7, 8, 1, 1)
RANDOM_ANALYSES = 20


def main(run: Run) -> None:
    """Ten simulated studies with 3 to 8 states and a doubled dwell, and two of noise."""
    if run.data:
        raise DataError("this study simulates its own data, so it takes no DATA")
    run.will_write("planted.csv")
    rows = []
    for seed, count in enumerate(PLANTED, 100 + len(PLANTED) * run.seed):
        corpus = simulate_states(count, seed=seed)
        found = find_states(corpus, by="group", seed=seed)
        truth = np.concatenate([clip.frame_labels["state"] for clip in corpus])
        path = found.frames["state"].to_numpy(int)
        row = {"planted": count, "found": len(found.names), "ari": adjusted_rand_score(truth, path)}
        if count > 1:
            doubled = np.bincount(path[truth == 1]).argmax()
            tests = found.tests.query(f"measure == 'dwell' and state == {doubled}")
            rng = np.random.default_rng(seed)
            row["p_of_dwell"] = tests["p"].min()
            row["false_alarms"] = sum(differs(found, rng) for _ in range(RANDOM_ANALYSES))
        rows.append(row)
        print(row, flush=True)
    run.table("planted", pd.DataFrame(rows), f"False alarms are of {RANDOM_ANALYSES} each")


def differs(found: States, rng: np.random.Generator) -> bool:
    """Whether any test parts two groups that are drawn at random."""
    groups = rng.permutation(len(found.corpus)) % 2
    clips = [replace(c, labels={"coin": g}) for c, g in zip(found.corpus, groups, strict=True)]
    relabelled = replace(found, corpus=replace(found.corpus, clips=clips))
    return bool((relabelled.by("coin").tests["p"] <= 0.05).any())


if __name__ == "__main__":
    script(main)

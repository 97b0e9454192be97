"""The kernel cache follows the source, and kernels also run uncompiled. Each run is a process."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]

KERNELS = """
from facepgm.compute.compiled import kernel
from facepgm.compute.exponentials import log_positive
from facepgm.compute.simd import splat, total_of
from facepgm.settings import FACTOR

@kernel
def logs(x):
    return total_of(log_positive(splat(x)))

@kernel
def scaled(x):
    return x * FACTOR

@kernel
def plain(x):
    return x

for each in (logs, scaled, plain):
    print(round(each(1.0)), "kept" if each.stats.cache_hits else "compiled")
"""


def python(folder, *arguments, **environment):
    done = subprocess.run(
        [sys.executable, "-B", *arguments],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()


def test_an_edit_recompiles_the_kernels_that_it_reaches(tmp_path):
    package, cache = tmp_path / "facepgm", tmp_path / "cache"
    shutil.copytree(
        ROOT / "facepgm/compute", package / "compute", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("__init__.py", "arrays.py", "errors.py"):
        shutil.copy(ROOT / "facepgm" / name, package)
    (package / "settings.py").write_text("FACTOR = 2.0")
    (package / "kernels.py").write_text(KERNELS)

    def run():
        return python(tmp_path, "-c", "import facepgm.kernels", NUMBA_CACHE_DIR=str(cache))

    def edit(name, old, new):
        (package / name).write_text((package / name).read_text().replace(old, new))

    assert run() == ["0 compiled", "2 compiled", "1 compiled"]
    files = len(list(cache.rglob("*.nb?")))

    edit("compute/exponentials.py", "    return doublings", "    return 1.0 + doublings")
    edit("settings.py", "2.0", "3.0")
    edit("errors.py", "class ", "\nclass ")
    (package / "kernels.py").touch()
    assert run() == ["8 compiled", "3 compiled", "1 kept"]

    edit("compute/simd.py", "builder.fadd(vector,", "builder.fmul(vector,")
    assert run()[0] == "1 compiled"
    assert len(list(cache.rglob("*.nb?"))) == files


def test_kernels_run_uncompiled_within_bounds():
    lines = python(ROOT, "-W", "error", "-m", "tests.compute.uncompiled", NUMBA_DISABLE_JIT="1")
    assert lines == ["agreed"]

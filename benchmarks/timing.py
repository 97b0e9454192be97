"""How every benchmark takes a time."""

import time


def best_time(work, seconds=1.0):
    """The shortest of the runs that fit in `seconds`, after one that compiles and warms up."""
    work()
    times, deadline = [], time.perf_counter() + seconds
    while not times or time.perf_counter() < deadline:
        begun = time.perf_counter()
        work()
        times.append(time.perf_counter() - begun)
    return min(times)


def row(label, values, form):
    print(f"  {label:<28}" + "".join(format(value, form).rjust(12) for value in values), flush=True)

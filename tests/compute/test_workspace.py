"""Memory is used again, but never while any view of it lives."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from facepgm.compute.workspace import SMALLEST, working_array


def in_a_new_thread(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


def test_freed_memory_is_used_again():
    def work():
        working_array(2, SMALLEST)[...] = 7
        return working_array(SMALLEST, 2).min()

    assert in_a_new_thread(work) == 7


def test_a_view_keeps_its_memory():
    def work():
        views = []
        for value in range(10):
            views.append(working_array(2, SMALLEST)[1].reshape(2, -1).T)
            views[-1][...] = value
            working_array(2, SMALLEST)[...] = -1
        return [np.unique(view).tolist() for view in views]

    assert in_a_new_thread(work) == [[value] for value in range(10)]

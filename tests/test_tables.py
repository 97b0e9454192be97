import csv

import pandas as pd

from facepgm.files import write_csv


def test_text_stays_text_and_numbers_stay_numbers(tmp_path):
    names = ["=1+1", "-3", "a,b\nc", "@me", "é"]
    write_csv(pd.DataFrame({"+name": names, "value": [-0.5] * 5}), tmp_path / "table.csv")
    with (tmp_path / "table.csv").open(newline="", encoding="utf-8") as file:
        first, second = zip(*csv.reader(file), strict=True)
    assert first == ("'+name", "'=1+1", "-3", "a,b\nc", "'@me", "é")
    assert set(second) == {"value", "-0.5"}

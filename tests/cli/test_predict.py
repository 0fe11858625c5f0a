import csv
import json

import numpy as np
import pytest


def test_new_rows_in_another_column_order(run, points, tmp_path):
    X, y = points
    answer = json.loads(run("solve", "points.csv", "--scale", "standard", "--save", "model.json", "--json").stdout)
    (tmp_path / "new.csv").write_text("tilt;note;mass\n" + "".join(f"{b!r};x;{a!r}\n" for a, b in X.tolist()))
    rows = list(csv.DictReader(run("predict", "model.json", "new.csv").stdout.splitlines()))
    scores = X @ answer["w"] + answer["b"]
    assert [row["prediction"] for row in rows] == np.where(scores > 0, "sick", "healthy").tolist()
    assert [float(row["score"]) for row in rows] == pytest.approx(scores)
    assert [int(row["line"]) for row in rows] == list(range(2, 22))
    again = json.loads(run("predict", "model.json", "points.csv", "--json").stdout)
    assert again["accuracy"] == answer["accuracy"] == np.mean(np.sign(scores) == y) > 0.7


def test_class_names_stay_text_in_a_spreadsheet(run, tmp_path):
    (tmp_path / "odd.csv").write_text("x,label\n-5,=1+1\n5,-1\n")
    run("solve", "odd.csv", "--save", "model.json")
    rows = csv.DictReader(run("predict", "model.json", "odd.csv").stdout.splitlines())
    assert [row["prediction"] for row in rows] == ["'=1+1", "-1"]

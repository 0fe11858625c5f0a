"""Release 0.1.0 wrote these files. Never edit them: every later release must open them whole.

ramp-models solve fruit.csv --scale standard -C 10 --save model.json
ramp-models predict model.json fruit.csv > predictions.csv
ramp-models bench files fruit.csv -C 10 --method descent --method highs/textbook --out .
"""

import io
import json
from pathlib import Path

import pandas as pd
from click.testing import CliRunner

from ramp_models import bench
from ramp_models.cli import main
from ramp_models.saved import SavedModel

RELEASED = Path(__file__).parent / "release-0.1.0"


def test_a_saved_model_loses_nothing_and_predicts_alike(tmp_path):
    SavedModel.load(RELEASED / "model.json").save(tmp_path / "copy.json")
    assert json.loads((tmp_path / "copy.json").read_text()) == json.loads((RELEASED / "model.json").read_text())
    ran = CliRunner().invoke(main, ["predict", str(RELEASED / "model.json"), str(RELEASED / "fruit.csv")])
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(ran.stdout)), pd.read_csv(RELEASED / "predictions.csv"))


def test_records_lose_nothing_and_score_alike(tmp_path):
    report = bench.load(RELEASED)
    stored = {path.stem: json.loads(path.read_text()) for path in RELEASED.glob("runs/*.json")}
    heading = {"format": "ramp-models benchmark run", "version": 1}
    assert {record.key: heading | vars(record) for record in report.records} == stored
    report.save(tmp_path)
    then = pd.read_csv(RELEASED / "runs.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "runs.csv")[then.columns], then)

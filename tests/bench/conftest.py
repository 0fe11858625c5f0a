import pytest

import ramp_models as rm


@pytest.fixture
def problem():
    return rm.RampLoss(*rm.data.type_a(16, 2), C=1.0)


@pytest.fixture
def record():
    """Makes a record with the given fields, on one instance by default."""
    from ramp_models.bench.records import Record

    def make(method, status="feasible", instance="one", **fields):
        usual = {"key": method, "study": "benchmark", "data": instance, "seed": 0, "time_limit": 10.0, "threads": 1}
        usual |= {"finished": 0.0, "seconds": 1.0, "exact": "bound" in fields}
        return Record(instance=instance, method=method, status=status, **usual | fields)

    return make

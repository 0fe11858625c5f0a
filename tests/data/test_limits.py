import gzip

import pytest

from ramp_models.data import read
from ramp_models.data.limits import LIMITS


@pytest.mark.parametrize("index", [100_001, 2_000_000_000, 10**30])
def test_a_huge_libsvm_index_is_refused(write, index):
    with pytest.raises(ValueError, match=f"{index:,} features, and the limit is 100,000"):
        read(write(f"1 1:1\n-1 {index}:1\n"))


def test_a_sparse_file_too_large_to_hold_densely_is_refused(write):
    with pytest.raises(ValueError, match="rows times features"):
        read(write("1 1:1\n-1 100000:1\n" * 2000))


@pytest.mark.parametrize(
    ("piece", "limit"), [(b"1,1\n", "rows"), (b"1,1,", "bytes in one line")], ids=["rows", "one line"]
)
def test_a_small_archive_of_a_huge_file_is_refused(write, piece, limit):
    with pytest.raises(ValueError, match=f"{limit}, and the limit is"):
        read(write(gzip.compress(piece * 2**20) * 300, "points.gz"))


def test_too_many_columns_are_refused(write):
    with pytest.raises(ValueError, match="features, and the limit is"):
        read(write(("1," * 100_001 + "1\n") * 2))


def test_the_size_limit_counts_decompressed_bytes(write, monkeypatch):
    monkeypatch.setitem(LIMITS, "bytes once decompressed", 1000)
    with pytest.raises(ValueError, match="8,000 bytes once decompressed"):
        read(write(gzip.compress(b"1,0\n2,1\n" * 1000), "points.gz"))

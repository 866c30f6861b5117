import contextlib
import functools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcntr import calibration
from pcntr.calibration.fit import fit_line
from pcntr.calibration.measure import parse
from pcntr.calibration.storage import to_json
from pcntr.present.text.calibration import describe

SIZES = [8 << power for power in range(20)]


def benchmark_output(locality="within_host", latency=1.5e-6, api="mpi", tag=""):
    """What the benchmark program would print on a machine that follows the model exactly."""
    points = [("fence", pes, 3e-6 + pes * 2e-7) for pes in (2, 4, 8)] + [("flush", 1, 5e-8)]
    for kind in ("put", "get", "atomic", "fetching_atomic"):
        points += [(kind, size, latency + size * 1e-10) for size in SIZES] + [(f"{kind}.gap", 8, 1e-7)]
    points += [("put.alone", 1 << 20, 1e-4), ("put.with_work", 1 << 20, 1.25e-4)]
    points += [("get.alone", 1 << 20, 1e-4), ("get.with_work", 1 << 20, 2.1e-4)]
    lines = [f"{tag}pcntr-calibrate point {locality} {name} {x} {seconds:.9e}\n" for name, x, seconds in points]
    return ["a warning from the library\n", *lines, f"{tag}pcntr-calibrate done {api} 8 1 Some MPI\t1.0\n"]


@functools.cache
def parsed(**machine):
    """The same each time, though a calibration holds the second in which it was made."""
    return parse(benchmark_output(**machine), ["mpirun", "-n", "8"], "allocate")


@given(st.floats(1e-8, 1e-3), st.floats(1e-11, 1e-7))
def test_a_fit_recovers_the_line(latency, per_byte):
    fit = fit_line((size, latency + size * per_byte) for size in SIZES)
    assert (fit.intercept, fit.slope) == pytest.approx((latency, per_byte), rel=1e-6, abs=0)
    assert fit.quality == "good"


@given(st.lists(st.floats(1e-9, 10), min_size=1, max_size=len(SIZES)))
def test_a_fit_never_has_a_negative_cost(times):
    fit = fit_line(zip(SIZES, times, strict=False))
    assert fit.intercept >= 0 and (fit.slope or 0) >= 0 and fit.seconds(8) > 0
    assert (fit.slope is None) == (len(times) == 1)
    assert (fit.quality is None) == (len(times) < 3)


def test_a_stall_makes_a_fit_poor_but_hardly_moves_it():
    fit = fit_line((size, 8e-3 if size == 256 else 1e-6 + size * 1e-10) for size in SIZES)
    assert fit.quality == "poor"
    assert fit.intercept == pytest.approx(1e-6, rel=0.01)


@pytest.mark.parametrize("tag", ["", "[1,0]<stdout>:"])
def test_points_become_a_model(tag):
    (model,) = parsed(tag=tag).models
    assert (model.api, model.same_host, model.pes, model.runtime) == ("mpi", True, 8, "Some MPI 1.0")
    assert model.transfers["put"].message_rate == pytest.approx(1e7)
    assert [cost.overlap for cost in model.transfers.values()] == [pytest.approx(0.75), 0, None, None]
    assert model.synchronization.keys() == {"fence", "flush"}
    assert model.synchronization["fence"].seconds(100) == pytest.approx(23e-6)


def test_output_with_a_gap_is_refused():
    lines = [line for line in benchmark_output() if "get.gap" not in line]
    with pytest.raises(calibration.CalibrationError, match="get is missing"):
        parse(lines, ["mpirun"], "allocate")


def test_prices():
    price = parsed().price
    assert price("mpi", "get", 1001, 1e6, same_host=True) == pytest.approx(1.5e-6 + 1e-4 + 1e-4)
    assert price("mpi", "get", 1000, 1e6, same_host=True, one_at_a_time=True) == pytest.approx(1.5e-3 + 1e-4)
    assert price("mpi", "get", 0, 0, same_host=True) == 0
    assert price("mpi", "get", 1, 8, same_host=False) is None
    assert price("shmem", "get", 1, 8, same_host=True) is None
    with pytest.raises(ValueError, match="fetching_atomic"):
        price("mpi", "read", 1, 8, same_host=True)
    kinds = [calibration.transfer_kind(reads=reads, atomic=atomic) for atomic in (0, 1) for reads in (0, 1)]
    assert kinds == ["put", "get", "atomic", "fetching_atomic"]


def test_a_newer_model_replaces_only_its_like():
    merged = parsed().updated(parsed(locality="between_hosts", latency=2e-6)).updated(parsed(latency=3e-6))
    latencies = {model.same_host: model.transfers["put"].latency for model in merged.models}
    assert len(merged.models) == 2
    assert latencies == pytest.approx({True: 3e-6, False: 2e-6})


def test_the_text_shows_each_fit_and_what_is_missing():
    text = " ".join(describe(parsed()).split())
    assert "put 1.5 µs 100 µs 10,000,000 75% good (0%, 0%)" in text
    assert "fence 3 µs + 200 ns per PE good" in text
    assert "MPI between hosts: not measured" in text


def test_a_saved_calibration_is_found_and_read_back(tmp_path):
    run, made = tmp_path / "run", parsed()
    run.mkdir()
    assert calibration.find(run) is None
    for folder in (tmp_path, run):
        calibration.save(made, folder / calibration.FILE_NAME)
        assert calibration.find(run) == folder / calibration.FILE_NAME
    assert calibration.load(calibration.find(run)) == made


@pytest.mark.parametrize(
    ("text", "cause"),
    [(None, "cannot read"), ("", "not a calibration"), ("{}", "no 'format'"), ('{"format": 2}', "newer pcntr")],
)
def test_a_bad_file_names_its_fault(tmp_path, text, cause):
    if text is not None:
        (tmp_path / "bad").write_text(text)
    with pytest.raises(calibration.CalibrationError, match=cause):
        calibration.load(tmp_path / "bad")


@given(st.data(), st.sampled_from([None, -1, 0, "x", [], {}, float("nan"), float("inf")]))
def test_a_damaged_file_is_refused_or_usable(tmp_path, data, junk):
    document = json.loads(to_json(parsed()))
    node = document["models"][0]
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not isinstance(node[key], dict | list) or data.draw(st.booleans()):
            break
        node = node[key]
    node[key] = junk
    (tmp_path / "file").write_text(json.dumps(document))
    with contextlib.suppress(calibration.CalibrationError):
        loaded = calibration.load(tmp_path / "file")
        price = loaded.price("mpi", "put", 10, 80, same_host=True)
        assert price is None or 0 < price < 1
        assert describe(loaded)

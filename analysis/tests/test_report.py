"""The report, as a browser shows it."""

import base64
import re
import shlex
from dataclasses import replace

import pytest
from chromium import Report, chromium
from hostile import COMMAND, FORMULA, LINES_SHOWN, MARKUP, hostile_run

import pcntr
from generate_run import generate
from pcntr.calibration import FILE_NAME, Calibration, Fit, Model, Transfer, save
from pcntr.report import report

FIGURES = ["pending", "overlap", "schedule", "imbalance", "matrix"]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def opened(browser, cli, tmp_path):
    def open_report(run, *options, width=1280):
        result = cli("report", run, "-o", tmp_path / "report.html", *options)
        assert result.exit_code == 0, result.output
        return Report(browser, tmp_path / "report.html", width)

    return open_report


def test_an_incast_run_has_its_verdict_and_findings_first_and_then_every_section(opened, tmp_path):
    with opened(generate(tmp_path / "run", 4, 200, "incast", rounds=100)) as shown:
        assert shown.sections[:10] == ["account", "findings", "calls", *FIGURES, "phases", "sites"]
        headline = shown.facts("header")
        assert (headline["PEs"], headline["writes"], headline["reads"], headline["moved"]) == (
            "4",
            "1,600",
            "1,600",
            "6.57 MB",
        )
        assert "incast" in shown.texts("#findings .id")
        assert "app+0x12c0" in shown.texts("#findings code")
        assert shown.facts("#pending")["peak pending writes"] == "4"
        assert "has the schedule incast" in shown.text("#schedule")
        assert "the runtime does not use libfabric" in shown.facts("#unavailable")["The fabric layer"]
        assert all(shown.page.locator(f"#{section} img").count() for section in FIGURES)
        assert [(row["Phase"], row["Operations"]) for row in shown.rows("#phases")] == [
            ("setup", "0"),
            ("solve", "3,200"),
        ]

        assert shown.rows("#sites")[0]["Call"] == "shmem_long_atomic_fetch_add"
        shown.page.click("#sites th:has-text('Bytes')")
        assert [row["Bytes"] for row in shown.rows("#sites")] == ["6.55 MB", "12.8 kB", "", "", ""]
        shown.page.click("nav >> text=Call sites")
        assert shown.page.evaluate("scrollY") > 900


@pytest.mark.long
def test_4096_pes_stay_small_and_are_drawn_on_their_grid(opened, tmp_path):
    with opened(generate(tmp_path / "run", 4096, 5, "stencil"), width=420) as shown:
        assert (tmp_path / "report.html").stat().st_size < 10e6
        assert "64×64 process grid" in shown.text("#imbalance")
        assert shown.page.locator("#matrix img").count() == 2
        assert shown.page.locator("tr").count() < 50
        assert len({number.bounding_box()["height"] for number in shown.page.locator("header dd").all()}) == 1


def test_a_thinned_curve_still_reaches_its_one_peak(handmade):
    def axis_labels(peak):
        made = handmade(1, f"peak{peak}")
        for step in range(1, 9000):
            made[0].sample(
                step / 100,
                issued_write=900 * step,
                completed_write=900 * step,
                peak_pending_write=peak if step == 4321 else 2,
            )
        made[0].peer(0, writes=900 * 8999)
        page = report(made.load())
        assert f"<dd>{peak}</dd>" in page
        picture = base64.b64decode(re.search(r'base64,([^"]+)" alt="Pending', page)[1]).decode()
        return re.findall(r"<!-- (\d+) -->", picture[picture.index("ytick_1") :])

    assert max(map(int, axis_labels(777))) >= 700
    assert max(map(int, axis_labels(3))) < 10


def test_the_users_text_stays_text(opened, handmade):
    path = hostile_run(handmade).write()
    with opened(path) as shown:
        assert shown.texts("h1") == [FORMULA]
        assert shown.texts(".command") == [shlex.join(COMMAND)]
        assert [row["Phase"] for row in shown.rows("#phases")][1:] == [MARKUP, FORMULA, LINES_SHOWN]
        assert [row["Host"] for row in shown.rows("#imbalance")] == ["<b>host0", "<b>host1"]
        assert shown.rows("#sites")[0]["Site"] == "<i>$app^$+0x1234"
        assert shown.page.locator("script").count() == 1
    with opened(path, "--phase", MARKUP) as shown:
        assert shown.texts(".notices li") == [f"This report shows phase {MARKUP}."]
        assert shown.facts("header")["writes"] == "30"


def test_a_time_range_and_a_site_narrow_it_and_it_says_what_they_cannot(opened, handmade):
    path = hostile_run(handmade).write()
    with opened(path, "--from", "40ms", "--to", "0.08") as shown:
        assert shown.facts("header")["writes"] == "60"
        assert "matrix" not in shown.sections
        assert "per phase" in shown.facts("#unavailable")["The traffic matrix"]
    with opened(path, "--site", "shmem_putmem") as shown:
        assert "curves cover all sites" in shown.text(".notices")


def test_an_empty_directory(opened, tmp_path):
    (tmp_path / "run").mkdir()
    with opened(tmp_path / "run") as shown:
        assert shown.texts("h2") == ["The run is empty"]
        assert shown.facts("main") == {}


def test_a_directory_that_a_job_claimed_and_left_empty(opened, tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "run-id").write_text("one\n")
    (tmp_path / "run" / "launcher.json").write_text('{"exit_status": 1}\n')
    with opened(tmp_path / "run") as shown:
        assert shown.texts("h2") == ["The run is empty"]


def test_a_run_without_traffic(opened, handmade):
    with opened(handmade(4).write()) as shown:
        assert shown.sections == ["findings", "unavailable", "about"]
        assert "No one-sided operations were recorded in the whole run." in shown.text("#findings")
        assert (shown.facts("header")["writes"], shown.facts("header")["in OpenSHMEM"]) == ("0", "unknown")


def test_one_pe(opened, tmp_path):
    with opened(generate(tmp_path / "run", 1, 20)) as shown:
        assert not {"schedule", "imbalance", "matrix"} & set(shown.sections)
        assert shown.texts("#findings .id") == []
        assert shown.facts("header")["PE"] == "1"
        assert "the run has one PE" in shown.text("#unavailable")


def test_lost_files_are_unknown_and_not_zero(opened, tmp_path):
    path = generate(tmp_path / "run", 2, 20)
    for pe in range(2):
        (path / f"pe-00000{pe}.samples.csv").unlink()
    with opened(path) as shown:
        assert shown.facts("header")["writes"] == "unknown"
        assert "No one-sided" not in shown.text()
        assert "The run is incomplete." in shown.texts(".notices li")
        assert "the samples are missing" in shown.text(".notices")


def test_where_it_goes_and_what_a_failure_leaves(cli, handmade, tmp_path):
    path = handmade(4).write()
    assert cli("report", path).exit_code == 0
    before = (path / "report.html").read_bytes()
    assert cli("report", path, "-o", "-").stdout_bytes == before + b"\n"
    for words, status, message in (
        ([path, "--grid", "3x2"], 1, "does not hold the run's 4 PEs"),
        ([path, "--grid", "wide"], 2, "such as 4x8"),
        ([path, "--phase", "nope"], 1, "no phase 'nope'"),
        ([path, "-o", tmp_path], 1, "it is a directory"),
        ([path, "-o", path / "report.html" / "x"], 1, "cannot write"),
        ([tmp_path / "absent"], 1, "does not exist"),
    ):
        result = cli("report", *words)
        assert (result.exit_code, message in result.stderr) == (status, True), result.stderr
    assert (path / "report.html").read_bytes() == before
    assert not list(tmp_path.rglob(".pcntr-*"))


def test_phases_time_and_overhead_as_data(handmade):
    made = hostile_run(handmade)
    for pe in made:
        pe.metadata["collector"]["cpu_ns"] = 1_000_000 * (1 + 2 * pe.pe)
    run = made.load()
    phase = run.phase_totals().set_index("phase").loc[FORMULA]
    assert phase.to_dict() == pytest.approx(
        {
            "pes": 2,
            "entries": 1,
            "seconds": 0.02,
            "max_seconds": 0.02,
            "library_seconds": 0.005,
            "operations": 30,
            "bytes": 240,
        }
    )
    tree = run.time_tree().fillna("")
    assert list(zip(tree["group"], tree["call"], tree["share"].round(6), strict=True)) == [
        ("outside the library", "", 0.85),
        ("transfers", "", 0.15),
        ("transfers", "shmem_putmem", 0.15),
    ]
    assert run.overhead().table["cpu_share"].tolist() == pytest.approx([0.01, 0.03])
    assert run.overhead().cpu_share == pytest.approx(0.02)
    made[1].metadata |= {"finished": False, "ended_by": None}
    assert made.load().overhead().table["cpu_share"].isna().tolist() == [False, True]


def test_the_order_of_peers_is_that_of_each_origin(tmp_path):
    figure = pcntr.plot.order(pcntr.load(generate(tmp_path / "run", 4, 5, "round-robin")))
    assert figure.axes[0].images[0].get_array()[:, :4].tolist() == [
        [0, 1, 2, 3],
        [1, 2, 3, 0],
        [2, 3, 0, 1],
        [3, 0, 1, 2],
    ]


@pytest.mark.long
def test_a_calibration_beside_the_run_is_set_against_its_transfers(opened, handmade, tmp_path):
    path = hostile_run(handmade).write()
    with opened(path) as shown:
        assert "pcntr calibrate" in shown.facts("#unavailable")["The cost model"]
    put = Transfer(Fit(1e-4, 1e-6, ()), gap=1e-4, overlap=None)
    model = Model("shmem", False, "generated", None, 2, 1, (), "2026-01-01", {"put": put}, {})
    save(Calibration((model,)), tmp_path / FILE_NAME)
    with opened(path) as shown:
        # 45 puts of 8 bytes on the average PE: 45 x (100 + 8) µs.
        assert list(shown.facts("#cost").values()) == ["15 ms", "4.86 ms", "3.1×"]
        assert "another runtime" not in shown.text("#cost")
        assert "The cost model" not in shown.facts("#unavailable")
    save(Calibration((replace(model, api="mpi"),)), tmp_path / FILE_NAME)
    with opened(path) as shown:
        assert ("cost" in shown.sections, "does not cover their API" in shown.text("#unavailable")) == (False, True)


def test_the_fabric_layer_stands_apart_and_names_what_it_lacks(opened, handmade):
    made = hostile_run(handmade)
    for pe in made:
        pe.sample(90, "ep:1", "fabric", issued_write=500, completed_write=100, issued_read=0, completed_read=0)
        pe.metadata["counters"]["fabric"] = {"target": {"fidelity": "unknown", "reason": "tcp counts no remote events"}}
    with opened(made.write()) as shown:
        assert [title.split()[0] for title in shown.texts("#pending h3")] == ["Call", "Fabric"]
        assert shown.texts("#pending dd")[::4] == ["20", "400"]
        assert shown.facts("header")["writes"] == "90"
        assert "tcp counts no remote events" in shown.facts("#unavailable")["Fabric layer: target"]

"""`mpitap predict`, on a chain of messages whose time on any network is known."""

import json
import os
import pty
import re
import select
import shutil
import subprocess

import pytest

from support import MPITAP, ROOT, mpitap

ROUNDS = 300
MESSAGES = 2 * ROUNDS
BYTES = 2 * (3 * 100_000 + (ROUNDS - 3) * 8) + 16 * MESSAGES  # SimGrid adds an envelope

PLATFORM = """<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <config><prop id="smpi/lat-factor" value="0:1"/></config>
  <cluster id="c" prefix="n" suffix="" radical="0-3" speed="1Gf" bw="100GBps" lat="0.5s"
           loopback_bw="100GBps" loopback_lat="0.1s"/>
</platform>
"""


@pytest.fixture(scope="module")
def chain(openmpi):
    return openmpi.trace("replay_hazards.c", "ping-pong", ROUNDS, options=["--format", "none"]).folder


def predict(folder, *options):
    return json.loads(mpitap("predict", folder, "--json", *options).stdout)


def test_without_a_change_the_prediction_is_the_baseline(chain):
    times = predict(chain)
    link = times["fitted"]["within_host"]
    assert times["predicted_s"] == times["baseline_s"] >= MESSAGES * link["latency_s"] > 0


def hazard(mpi, *words):
    return mpi.trace("replay_hazards.c", *words, options=["--format", "none"]).folder


def test_a_job_that_had_its_cores_has_a_true_baseline(tmp_path):
    """A new recording would have the time that this machine's load adds, which no model has."""
    trace = shutil.copytree(ROOT / "tests/fixtures/version-2-sampled", tmp_path / "trace")
    result = mpitap("predict", trace, "--json")
    times = json.loads(result.stdout)
    assert times["baseline_s"] == pytest.approx(times["recorded_s"], rel=0.02)
    assert times["baseline_trusted"] and "do not trust" not in result.stderr


def test_a_baseline_that_is_far_off_is_said_first(openmpi):
    """The job sleeps 300 ms inside a reduction of one byte."""
    result = mpitap("predict", hazard(openmpi, "slow-inside"), "--json", "--latency", "2x")
    times = json.loads(result.stdout)
    assert times["baseline_error"] * times["recorded_s"] < -0.25 and not times["baseline_trusted"]
    assert re.match(r"mpitap: do not trust this prediction: .* \d+% shorter", result.stderr)
    assert len(result.messages) > 1


def test_many_open_receives_are_warned_of_and_simulated(openmpi):
    result = mpitap("predict", hazard(openmpi, "open-receives", 3000))
    assert "3,000 requests open at once" in result.messages[0]
    assert "predicted" in result.stdout


def test_progress_shows_on_a_terminal(chain, tmp_path):
    """This smpirun goes on only when the test has seen the progress."""
    seen = tmp_path / "seen"
    slow = tmp_path / "smpirun"
    wait = f'[ "$1" = -version ] || until [ -e {seen} ]; do sleep 0.05; done'
    slow.write_text(f'#!/bin/sh\n{wait}\nexec {shutil.which("smpirun")} "$@"\n')
    slow.chmod(0o755)
    screen, terminal = pty.openpty()
    env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    with subprocess.Popen(
        [MPITAP, "predict", chain], stdout=subprocess.PIPE, stderr=terminal, env=env
    ) as job:
        os.close(terminal)
        shown = b""
        while b"s so far" not in shown and select.select([screen], [], [], 30)[0]:
            shown += os.read(screen, 1000)
        seen.touch()
        assert b"predicted" in job.communicate()[0]
    os.close(screen)
    assert b"\rmpitap: simulating the baseline, " in shown


@pytest.mark.parametrize(
    ("options", "seconds"),
    [
        (["--latency", "1s"], MESSAGES),
        (["--latency", "500 MS"], MESSAGES / 2),
        (["--bandwidth", "1kBps"], BYTES / 1000),
        (["--bandwidth", "8kbps", "--latency", "1s"], BYTES / 1000 + MESSAGES),
    ],
)
def test_each_message_takes_the_latency_and_its_bytes_over_the_bandwidth(chain, options, seconds):
    assert predict(chain, *options)["predicted_s"] == pytest.approx(seconds, rel=0.01)


def test_a_factor_applies_to_the_fitted_value(chain):
    times = predict(chain, "--latency", "1e6x")
    latency = 1e6 * times["fitted"]["within_host"]["latency_s"]
    assert times["predicted_s"] == pytest.approx(MESSAGES * latency, rel=0.01)


def test_a_platform_and_a_host_file(chain, tmp_path):
    platform, hosts = tmp_path / "my platform.xml", tmp_path / "my hosts"
    platform.write_text(PLATFORM)
    hosts.write_bytes(b"n2\r\nn2")
    assert predict(chain, "--platform", platform)["predicted_s"] == pytest.approx(MESSAGES, rel=0.05)
    on_one_host = predict(chain, "--platform", platform, "--hostfile", hosts)
    assert on_one_host["predicted_s"] == pytest.approx(MESSAGES / 10, rel=0.05)


def test_the_text_gives_the_baselines_error(chain):
    recorded, baseline, predicted, link = mpitap("predict", chain, "--latency", "2us").stdout.splitlines()
    assert recorded.startswith("recorded") and baseline.endswith("% error against recorded")
    assert predicted.endswith("% against the baseline") and "predicted with 2us" in link


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--latency", "2"], "a time such as 2us"),
        (["--latency", "10GBps"], "a time such as 2us"),
        (["--bandwidth", "0x"], "a bandwidth such as"),
        (["--platform", "gone.xml"], 'no file "gone.xml"'),
        (["--platform", __file__], "the simulation failed"),
        (["--platform", __file__, "--latency", "1us"], "without --latency"),
    ],
)
def test_a_wrong_value(chain, options, complaint):
    result = mpitap("predict", chain, *options, status=2)
    assert complaint in result.stderr and not result.stdout


def test_a_deadlock_is_an_error_though_smpirun_exits_with_zero(openmpi, tmp_path):
    """The program's small sends must be buffered, and this platform buffers none."""
    trace = openmpi.trace("replay_hazards.c", "head-to-head", 8, options=["--format", "none"])
    platform = tmp_path / "platform.xml"
    platform.write_text(PLATFORM.replace('lat-factor" value="0:1', 'send-is-detached-thresh" value="0'))
    assert "ended in a deadlock" in mpitap("predict", trace.folder, "--platform", platform, status=2).stderr


def test_without_simgrid_it_says_what_to_install(chain, tmp_path):
    assert "libsimgrid-dev" in mpitap("predict", chain, env={"PATH": tmp_path}, status=2).stderr

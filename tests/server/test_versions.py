import hashlib
import json
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tabverdict
from tabverdict.cli import main
from tabverdict.server.routing import ROUTING_FILE
from tabverdict.server.versions import Versions
from tests.toy_models import COLUMNS, model_bytes, write_model

ROW = dict.fromkeys(COLUMNS) | {"amount": 1}


def route(releases, options=""):
    return main(["route", str(releases), *options.split()])


def served(versions):
    versions.refresh()
    return {label: version.name for label, version in versions.deployment.labelled.items()}


def test_versions_change_under_load_and_no_request_fails(serving, releases):
    done = threading.Event()

    def call(server):
        answers = set()
        while not done.is_set():
            answer = server.post("/predict", json=ROW).raise_for_status().json()
            answers.add((answer["version"], answer["probability_True"]))
        return answers

    with serving(releases) as server, ThreadPoolExecutor(4) as pool:
        server.wait_until(stable="2")
        callers = [pool.submit(call, server) for _ in range(4)]
        try:
            (releases / "3").mkdir()
            (releases / "3" / "model.onnx").write_bytes(model_bytes(slope=3)[:2000])
            server.wait_until(stable="2", refused=1)
            write_model(releases / "3" / "model.onnx", slope=3)
            server.wait_until(stable="3", refused=0)
            assert route(releases, "--stable 1") == 0
            server.wait_until(stable="1")
            assert route(releases, "--rollback") == 0
            server.wait_until(stable="3")
        finally:
            done.set()
        answers = set().union(*(caller.result() for caller in callers))
    models = {name: tabverdict.load(releases / name / "model.onnx") for name in "123"}
    assert answers == {(name, x.predict_one(ROW)["probability_True"]) for name, x in models.items()}


def test_a_canary_takes_its_share_until_it_is_promoted(releases):
    versions = Versions(releases)
    route(releases, "--canary 2 --share 0.2")
    assert served(versions) == {"stable": "1", "canary": "2"}
    random.seed(0)
    drawn = [versions.deployment.draw().name for _ in range(2_000)]
    assert drawn.count("2") == pytest.approx(400, abs=60)
    route(releases, "--stable 2")
    assert served(versions) == {"stable": "2"}
    route(releases, "--rollback")
    assert served(versions) == {"stable": "1", "canary": "2"}


def test_rollback_needs_no_earlier_command_and_pins_the_version(releases):
    versions = Versions(releases)
    assert route(releases, "--rollback") == 0
    write_model(releases / "10" / "model.onnx")
    assert served(versions) == {"stable": "1"}
    (releases / ROUTING_FILE).unlink()
    assert served(versions) == {"stable": "10"}


@pytest.mark.parametrize("name", [ROUTING_FILE, "ledger.json", "2/model.onnx"])
def test_damage_to_a_file_in_use_changes_nothing(releases, name):
    versions = Versions(releases)
    (releases / name).write_text("{oops")
    assert served(versions) == {"stable": "2"}
    assert name in versions.problems[0]


def test_an_experiment_that_overwrites_a_lone_file_does_not_go_live(tmp_path):
    path = write_model(tmp_path / "champion.onnx", slope=1)
    versions = Versions(path)
    first = versions.deployment
    write_model(path, slope=2)
    versions.refresh()
    assert (versions.deployment, versions.problems) == (first, [])


def write_ledger(releases, slopes):
    openings = [
        {
            "release": number,
            "frozen": {"models": {"champion": hashlib.sha256(model_bytes(slope=x)).hexdigest()}},
        }
        for number, x in enumerate(slopes, 1)
    ]
    (releases / "ledger.json").write_text(json.dumps({"openings": openings}))


def test_only_what_the_ledger_recorded_is_served_or_routed_to(releases, capsys):
    write_ledger(releases, [1, 2])
    replaced = write_model(releases / "2" / "model.onnx", slope=5)
    write_model(releases / "3" / "model.onnx", slope=3)
    versions = Versions(releases)
    assert served(versions) == {"stable": "1"}
    assert "has no release 3" in versions.problems[0]
    assert "is not the file that was released" in versions.problems[1]
    assert route(releases, "--stable 2") == 2
    assert "SHA-256" in capsys.readouterr().err
    with pytest.raises(tabverdict.InputError, match="SHA-256"):
        Versions(replaced)
    write_ledger(releases, [1, 2, 3])
    assert served(versions) == {"stable": "3"}


@pytest.mark.parametrize("has_ledger", [True, False])
def test_a_version_in_use_stays_the_file_that_it_was(releases, monkeypatch, has_ledger):
    real = Path.stat

    def as_on_windows(path, **options):
        status = real(path, **options)
        return os.stat_result(status, {"st_mtime_ns": status.st_mtime_ns, "st_ctime_ns": 0})

    monkeypatch.setattr(Path, "stat", as_on_windows)
    if has_ledger:
        write_ledger(releases, [1, 2])
    versions = Versions(releases)
    first, path = versions.deployment.stable, releases / "2" / "model.onnx"
    # Of the same size, and sound: the file's checksum is optional.
    content = path.read_bytes()
    path.write_bytes(content.replace(b"crc32", b"other"))
    os.utime(path, (1, 1))
    versions.refresh()
    assert versions.deployment.stable is first
    assert "is not the file that was released" in versions.problems[0]
    path.write_bytes(content)
    versions.refresh()
    assert (versions.deployment.stable.usage, versions.problems) == (first.usage, [])


def test_a_release_that_dvc_has_not_fetched_is_named_and_served_once_it_arrives(releases):
    write_ledger(releases, [1, 2, 3])
    (releases / "3").mkdir()
    (releases / "3" / "model.onnx.dvc").write_text("outs: []")
    versions = Versions(releases)
    assert served(versions) == {"stable": "2"}
    assert "dvc pull" in versions.problems[0]
    write_model(releases / "3" / "model.onnx", slope=3)
    assert served(versions) == {"stable": "3"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--stable 9", "no version 9. It has: 1, 2, 3"),
        ("--stable 3", "is not a model file"),
        ("--canary 2", "--share 0.1"),
        ("--share 0.5", "needs a canary"),
        ("--canary 2 --share 10", "share: Input should be less than or equal to 1"),
        ("--stable 1 --canary 1 --share 0.5", "cannot be the canary too"),
        ("--rollback --stable 1", "cannot be combined"),
    ],
)
def test_a_bad_route_is_refused_and_not_written(releases, capsys, options, message):
    (releases / "3").mkdir()
    (releases / "3" / "model.onnx").write_text("not a model")
    assert route(releases, options) == 2
    assert message in capsys.readouterr().err
    assert not (releases / ROUTING_FILE).exists()

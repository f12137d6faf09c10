from contextlib import nullcontext

import pytest

from tabverdict.release import freshness, storage
from tests.stages import run_script


@pytest.fixture
def release_stages(tmp_path, monkeypatch):
    """Releases what `run_stages` leaves in an empty folder, where there is no DVC to ask."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(freshness, "up_to_date_pipeline", lambda _: nullcontext("code"))
    monkeypatch.setattr(storage, "track_releases", lambda _: [])
    return lambda params, refit=False: run_script("release", params, None, refit)

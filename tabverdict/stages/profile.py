"""Measure what each model file costs to serve and maintain."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tabverdict.io import workspace
from tabverdict.io.files import write_json
from tabverdict.io.row_files import read_rows
from tabverdict.models.records import ModelRecord, Timing
from tabverdict.runtime.model import Model
from tabverdict.split.record import SplitRecord
from tabverdict.verdict.candidates import candidate_folders
from tabverdict.verdict.costs import Profile
from tabverdict.verdict.profiling import BATCH_ROWS, machine, measure, serving_packages

if TYPE_CHECKING:
    from tabverdict.project.params import Params


def run(params: Params) -> None:
    rows = np.arange(min(SplitRecord.load(workspace.SPLIT_RECORD).counts.development, BATCH_ROWS))
    timings = {
        name: Timing.load(workspace.TIMINGS / f"{name}.json").seconds for name in params.roster
    }
    costs, cards = {}, {}
    for name, folder in candidate_folders(params.roster).items():
        path, record = workspace.model_file(name), ModelRecord.load(folder)
        model = Model.open(path, threads=1)
        typed = read_rows(workspace.DEVELOPMENT, rows, list(model.card.columns))
        training = sum(timings[member] for member in record.members or [name])
        costs[name] = measure(path, model, record, typed, training, params.cost.core_hour_usd)
        cards[name] = model.card

    profile = Profile(
        costs=costs,
        importance={name: card.reliance for name, card in cards.items()},
        provenance={name: card.provenance for name, card in cards.items()},
        packages=serving_packages(),
        core_hour_usd=params.cost.core_hour_usd,
        machine=machine(),
    )
    write_json(workspace.PROFILE, profile.model_dump())
    write_json(workspace.COST, profile.tracked())

"""Measure what each model file costs to serve and maintain."""

import numpy as np

from tabverdict.io.files import write_json
from tabverdict.io.parquet import read_rows
from tabverdict.io.workspace import Workspace
from tabverdict.models.records import ModelRecord, Timing
from tabverdict.project.params import Params
from tabverdict.runtime.history import History
from tabverdict.runtime.model import Model
from tabverdict.split.record import SplitRecord
from tabverdict.verdict.costs import Profile
from tabverdict.verdict.profiling import BATCH_ROWS, machine, measure, serving_packages


def run(workspace: Workspace, params: Params) -> None:
    work = workspace.work
    everything = np.arange(SplitRecord.load(work.split_record).counts.development)
    timings = {name: Timing.load(work.timings / f"{name}.json").seconds for name in params.roster}
    costs, cards, history = {}, {}, None
    for name, folder in work.contestants(params.models).items():
        path, record = workspace.model_file(name), ModelRecord.load(folder)
        model = Model.open(path, threads=1)
        card = model.card
        if card.history and history is None:
            past = read_rows(work.model_inputs, everything, list(card.history.columns))
            history = History(card, past)
        model.history = history
        typed = read_rows(work.model_inputs, everything[:BATCH_ROWS], list(card.row_columns))
        training = sum(timings[member] for member in record.members or [name])
        costs[name] = measure(path, model, record, typed, training, params.cost.core_hour_usd)
        cards[name] = card

    profile = Profile(
        costs=costs,
        importance={
            name: {card.label(x): share for x, share in card.reliance.items()}
            for name, card in cards.items()
        },
        provenance={name: card.provenance for name, card in cards.items()},
        packages=serving_packages(),
        core_hour_usd=params.cost.core_hour_usd,
        machine=machine(),
    )
    write_json(work.profile, profile.model_dump())
    write_json(workspace.cost, profile.tracked())

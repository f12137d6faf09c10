import json

import numpy as np
import onnx
import pytest

import tabverdict
from tabverdict.runtime.card import CARD_KEY
from tabverdict.runtime.feeds import pack
from tabverdict.runtime.integrity import stored_feeds
from tests.toy_models import COLUMNS, make_frame, model_bytes, typed_table


@pytest.fixture
def load(tmp_path):
    def load_bytes(content):
        (tmp_path / "model.onnx").write_bytes(content)
        return tabverdict.load(tmp_path / "model.onnx")

    return load_bytes


def with_card(change):
    """The toy file without its checksum, and with its card changed."""
    model = onnx.load_from_string(model_bytes())
    card = json.loads(next(x.value for x in model.metadata_props if x.key == CARD_KEY))
    onnx.helper.set_model_props(model, {CARD_KEY: json.dumps(change(card))} if change else {})
    return model.SerializeToString()


def scaled_probes(factor):
    def change(card):
        outputs = card["probes"]["outputs"]
        outputs["raw"] = (np.array(outputs["raw"]) * factor).tolist()
        return card

    return with_card(change)


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", bytes(range(256))])
def test_a_file_that_is_no_model_is_refused(load, content):
    with pytest.raises(tabverdict.InputError, match="is not a model file"):
        load(content)


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    for path in (tmp_path, tmp_path / "absent.onnx"):
        with pytest.raises(tabverdict.InputError, match="is not a file"):
            tabverdict.load(path)


def test_any_flipped_bit_or_lost_half_is_refused(load):
    content = model_bytes("binary", "trees")
    for position in range(0, len(content) - 20, 499):
        damaged = bytearray(content)
        damaged[position] ^= 1
        with pytest.raises(tabverdict.InputError, match="damaged"):
            load(damaged)
    with pytest.raises(tabverdict.InputError, match="damaged"):
        load(content[: len(content) // 2])


def test_another_tools_onnx_file_is_refused(load):
    with pytest.raises(tabverdict.InputError, match="not one that tabverdict wrote"):
        load(with_card(None))


def test_a_newer_format_asks_for_an_upgrade(load):
    with pytest.raises(tabverdict.InputError, match=r"format 2.*Upgrade"):
        load(with_card(lambda card: card | {"format": 2, "novelty": True}))


def test_the_self_check_allows_rounding_and_no_more(load):
    assert load(scaled_probes(1 + 1e-5)).card.name == "network"
    with pytest.raises(tabverdict.InputError, match="self-check"):
        load(scaled_probes(1.05))


def test_the_file_holds_no_training_row_and_no_rare_id(load):
    card, frame = load(model_bytes()).card, make_frame(4_000, seed=0)
    real, stored = pack(typed_table(frame), COLUMNS), stored_feeds(card.probes.rows)
    shared_cells = (real["numbers"][:, None] == stored["numbers"]).sum(axis=2)
    assert shared_cells.max() <= 4  # Of 7. A flag and a mostly zero column match by chance.
    counts = frame["shop"].value_counts()
    named = {*stored["categories"][:, 1], *card.reference.columns["shop"].levels}
    assert named.isdisjoint(counts.index[counts < 5])

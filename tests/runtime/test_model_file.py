import json

import numpy as np
import onnx
import pytest

import tabverdict
from tabverdict.runtime.card import CARD_KEY, FORMAT
from tabverdict.runtime.feeds import pack
from tabverdict.runtime.integrity import stored_feeds
from tabverdict.runtime.session import open_session
from tabverdict.table.schema import Column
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


def with_column_keys(**keys):
    def change(card):
        card["columns"]["seen"] |= keys
        return card

    return change


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda card: card | {"format": FORMAT + 1}, f"format {FORMAT + 1}"),
        (lambda card: card | {"hierarchy": []}, "'hierarchy'"),
        (with_column_keys(formula="a / b"), "'columns.seen.formula'"),
        (with_column_keys(type="sound"), "'columns.seen.type'"),
    ],
)
def test_a_newer_file_asks_for_an_upgrade(load, change, cause):
    with pytest.raises(tabverdict.InputError, match=f"newer tabverdict.*{cause}.*Upgrade") as error:
        load(with_card(change))
    assert "is damaged" not in str(error.value)


@pytest.mark.parametrize("card", [[], {}, {"format": "1"}, {"format": 1}, {"format": FORMAT}])
def test_a_card_of_no_known_shape_is_damaged(load, card):
    with pytest.raises(tabverdict.InputError, match="is damaged"):
        load(with_card(lambda _: card))


def test_a_time_zone_that_the_machine_lacks_is_named(load):
    with pytest.raises(tabverdict.InputError, match=r"time zone 'Mars/Olympus'.*tzdata"):
        load(with_card(with_column_keys(zone="Mars/Olympus")))


def test_format_1_loses_only_the_keys_that_training_used(load):
    def as_format_1(card):
        old = Column(type="time", required=True, segment=True, waive={"leak": "no"}).model_dump()
        card["target_column"]["role"] = "target"
        return with_column_keys(**old)(card) | {"format": 1}

    assert load(with_card(as_format_1)).card == load(model_bytes()).card


def test_the_card_takes_a_new_schema_key_only_with_a_new_format():
    card = json.loads(open_session(model_bytes(), 1).get_modelmeta().custom_metadata_map[CARD_KEY])
    blocks = card["columns"]["seen"], card["target"], card["read"]
    assert card["format"] == FORMAT == 2
    assert [" ".join(block) for block in blocks] == [
        "type missing unit digits keep_case zone last_year parts size",
        "column task labels positive quantiles",
        "names date_order decimal thousands sheet encoding test_encoding",
    ]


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

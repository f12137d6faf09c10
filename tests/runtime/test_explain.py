import lightgbm
import numpy as np
import pandas as pd
import pytest

import tabverdict
from tabverdict.runtime.card import LIGHTGBM_KEY
from tabverdict.runtime.feeds import pack
from tabverdict.runtime.integrity import stored_feeds
from tests.toy_models import COLUMNS, TARGETS, make_frame, typed_table, write_model

FRAME = make_frame(30, seed=1)


def effects_by_column(result):
    ranks = range(1, len(COLUMNS) + 1)
    return pd.DataFrame(
        {row[f"reason_{i}"]: row[f"reason_{i}_effect"] for i in ranks}
        for row in result.to_dict("records")
    )


@pytest.mark.parametrize("family", ["trees", "network"])
@pytest.mark.parametrize("kind", list(TARGETS))
def test_effects_sum_to_the_raw_score_less_its_base(tmp_path, kind, family):
    model = tabverdict.load(write_model(tmp_path / "m.onnx", kind, family))
    result = model.predict(FRAME, explain=100)
    effects = result.filter(like="_effect").to_numpy()
    assert effects.shape[1] == len(COLUMNS)
    assert (np.diff(np.abs(effects)) <= 0).all()

    (raw,) = model.scorer.run(pack(typed_table(FRAME), COLUMNS), ["raw"])
    np.testing.assert_allclose(result["raw_score"], raw.max(axis=1))  # The decided class's.
    np.testing.assert_allclose(effects.sum(axis=1) + result["base_score"], raw.max(axis=1))


def test_trees_report_lightgbms_contributions_by_source_column(tmp_path):
    model = tabverdict.load(write_model(tmp_path / "m.onnx", "binary", "trees"))
    text = model.scorer.session.get_modelmeta().custom_metadata_map[LIGHTGBM_KEY]
    (features,) = model.scorer.run(pack(typed_table(FRAME), COLUMNS), ["tree_features"])
    exact = lightgbm.Booster(model_str=text).predict(features, pred_contrib=True, num_threads=1)
    effects = effects_by_column(model.predict(FRAME, explain=len(COLUMNS)))
    product = exact[:, 10]
    assert product.any()
    np.testing.assert_allclose(effects["amount"], exact[:, 0] + product / 2)
    np.testing.assert_allclose(effects["age"], exact[:, 1] + product / 2)
    np.testing.assert_allclose(effects["embedding"], exact[:, 5] + exact[:, 6])


def test_a_networks_effects_match_its_known_form(tmp_path):
    model = tabverdict.load(write_model(tmp_path / "m.onnx"))
    effects = effects_by_column(model.predict(FRAME, explain=len(COLUMNS)))
    usual_amount = stored_feeds(model.card.background)["numbers"][:, 0].mean()
    np.testing.assert_allclose(effects["amount"], 1.5 * (FRAME["amount"] - usual_amount), atol=0.1)
    assert not effects[["age", "bonus", "seen", "embedding", "shop", "note"]].any(axis=None)


@pytest.mark.parametrize("family", ["trees", "network"])
def test_a_rows_reasons_do_not_depend_on_its_batch(tmp_path, family, monkeypatch):
    path = write_model(tmp_path / "m.onnx", "multiclass", family)
    batched, single = tabverdict.load(path), tabverdict.load(path)
    batched.explainer.rows_at_once = 7
    monkeypatch.setattr("tabverdict.runtime.explain.CELLS_AT_ONCE", 1_000)
    alone = [single.predict_one(row, explain=2) for row in FRAME.to_dict("records")]
    pd.testing.assert_frame_equal(pd.DataFrame(alone), batched.predict(FRAME, explain=2))


def test_a_negative_number_of_reasons_is_refused(tmp_path):
    with pytest.raises(tabverdict.InputError, match="0 or more"):
        tabverdict.load(write_model(tmp_path / "m.onnx")).predict(FRAME, explain=-1)

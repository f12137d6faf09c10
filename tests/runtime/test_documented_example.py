import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tabverdict
from tests.toy_models import write_model

PAGE = Path(__file__).parents[2] / "docs" / "model-files.md"
WITHOUT_TABVERDICT = "import sys; sys.modules['tabverdict'] = None\n"


def score_with_the_pages_script(path, row):
    script = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)[-1]
    command = [sys.executable, "-c", WITHOUT_TABVERDICT + script, path, json.dumps(row)]
    return json.loads(subprocess.check_output(command, cwd=path.parent))


def test_bare_onnxruntime_scores_every_type_of_column_as_tabverdict_does(tmp_path):
    path = write_model(tmp_path / "model.onnx", "binary", "trees")
    row = {"amount": 1.7, "member": True, "seen": 1.705e9, "embedding": [0.5, -1.0]}
    row |= {"plan": "pro", "note": "late again"}
    model = tabverdict.load(path)
    expected = model.predict_one(dict.fromkeys(model.card.columns) | row)
    bare = score_with_the_pages_script(path, row)
    assert bare["probabilities"][1] == pytest.approx(expected["probability_True"])

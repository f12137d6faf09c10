import json
import os
import socket
import subprocess
import sys

import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families

import tabverdict
from tabverdict.cli import main
from tabverdict.server import answers
from tabverdict.server.run import bearer_token
from tests.browser import needs_browser, open_page
from tests.toy_models import COLUMNS, THRESHOLD, make_frame

FRAME = make_frame(300, seed=1)
ROWS = json.loads(FRAME.to_json(orient="records", date_format="iso", double_precision=15))


def sample(server, name, **labels):
    families = text_string_to_metric_families(server.get("/metrics").text)
    samples = (x for family in families for x in family.samples)
    return sum(x.value for x in samples if x.name == name and labels.items() <= x.labels.items())


@pytest.mark.parametrize("explain", [0, 2])
def test_http_gives_what_predict_gives(server, model_path, explain):
    expected = tabverdict.load(model_path).predict(FRAME, explain=explain)
    many = server.post("/predict", json=ROWS, params={"explain": explain}).json()
    pd.testing.assert_frame_equal(pd.DataFrame(many["predictions"]), expected)
    one = server.post("/predict", json=ROWS[0], params={"explain": explain}).json()
    assert one.pop("version") == many["version"] == server.get("/ready").json()["stable"]
    assert one == pytest.approx(many["predictions"][0])


def test_a_value_of_the_wrong_json_type_is_refused(server):
    for wrong in ({"plan": {"a": 1}}, {"plan": ["pro"]}, {"amount": True}):
        assert server.post("/predict", json=ROWS[0] | wrong).status_code == 422


def test_a_column_unlike_training_gets_a_warning(server):
    assert "warnings" not in server.post("/predict", json=ROWS).json()
    answer = server.post("/predict", json=[row | {"amount": None} for row in ROWS]).json()
    assert "'amount' are empty" in answer["warnings"][0]


def test_a_bad_row_gets_its_own_error_and_the_rest_are_scored(server):
    rows = [ROWS[0], ROWS[1] | {"amount": "lots"}, {"amount": 1}, 5, ROWS[2]]
    results = server.post("/predict", json=rows).json()["predictions"]
    assert ["error" in result for result in results] == [False, True, True, True, False]
    assert "'amount'" in results[1]["error"]
    assert results[::4] == server.post("/predict", json=rows[::4]).json()["predictions"]
    assert server.post("/predict", json=rows[1]).status_code == 422
    assert server.post("/predict", json=[]).json()["predictions"] == []


@pytest.mark.parametrize(
    ("body", "query", "status"),
    [
        pytest.param(b"{", "", 400, id="not JSON"),
        pytest.param(b'{"plan": "\\ud800"}', "", 400, id="not Unicode"),
        pytest.param(b"[" * 9 + b"]" * 9, "", 400, id="nested"),
        pytest.param(b"[" * 100_000, "", 400, id="nested without end"),
        pytest.param(b"{}", "?explain=-1", 400, id="bad explain"),
        pytest.param(b"{}", "?version=canary", 404, id="no such version"),
        pytest.param(json.dumps([{}] * (answers.MAX_ROWS + 1)), "", 413, id="rows"),
        pytest.param(json.dumps([{}] * 1_001), "?explain=1", 413, id="explained rows"),
        pytest.param(b" " * (answers.MAX_BODY_BYTES + 1), "", 413, id="declared size"),
        pytest.param([b" " * 2**20] * 9, "", 413, id="chunked size"),
    ],
)
def test_bad_requests_are_refused_with_a_reason(server, body, query, status):
    response = server.post(f"/predict{query}", content=body)
    assert response.status_code == status
    assert response.json()["error"]


def test_metrics_count_requests_errors_scores_and_rates(server):
    grown = {
        ("tabverdict_requests_total", "status", "200"): 1,
        ("tabverdict_errors_total", "kind", "row"): 1,
        ("tabverdict_request_seconds_bucket", "le", "+Inf"): 1,
        ("tabverdict_score_bucket", "le", "+Inf"): 3,
        ("tabverdict_missing_total", "column", "plan"): 2,
        ("tabverdict_unknown_total", "column", "plan"): 1,
    }
    before = {key: sample(server, key[0], **{key[1]: key[2]}) for key in grown}
    server.post("/predict", json=[*(ROWS[0] | {"plan": x} for x in (None, "", "new")), {}])
    assert {key: sample(server, key[0], **{key[1]: key[2]}) - before[key] for key in grown} == grown


def test_no_input_value_reaches_the_log_or_the_metrics(server):
    for column in ("amount", "plan"):
        server.post("/predict?version=stable&name=Rumpel", json=ROWS[0] | {column: "Rumpel"})
    server.post("/predict?version=Rumpel", json=ROWS[0])
    assert "Rumpel" not in server.log.read_text() + server.get("/metrics").text


def test_the_specification_has_a_working_example_and_a_page_without_outside_links(server):
    body = server.get("/openapi.json").json()["paths"]["/predict"]["post"]["requestBody"]
    example = body["content"]["application/json"]["example"]
    assert None not in example.values()
    assert server.post("/predict", json=example).status_code == 200
    page = server.get("/docs").text
    assert "openapi.json" in page
    assert "//" not in page


@needs_browser
def test_the_page_keeps_a_pasted_row_and_shows_what_really_happened(serving, model_path):
    with (
        serving(model_path, token="secret") as server,
        open_page(f"{server.base_url}/docs") as page,
    ):

        def text_after(script, where):
            page.evaluate(script)
            page.wait_for(f"element('{where}').textContent != 'Waiting…'")
            return page.evaluate(f"element('{where}').textContent")

        def enter(token):
            typing = f"element('token').value = '{token}'"
            return text_after(
                f"{typing}; element('token').dispatchEvent(new Event('change'))", "status"
            )

        pasted, click = json.dumps(ROWS[0]), "element('send').click()"
        assert "needs a token" in text_after(f"element('body').value = {pasted!r}", "status")
        assert "refused" in enter("wrong")
        assert text_after(click, "answer").startswith("401")
        assert "accepted" in enter("secret") == enter("secret")
        assert page.evaluate("element('body').value") == pasted
        assert page.evaluate("element('columns').rows.length") == 1 + len(COLUMNS)
        assert f"threshold, {THRESHOLD}." in page.evaluate("document.body.innerText")
        assert text_after(click, "answer").startswith("200")
        assert page.faults(390) == []

        server.process.terminate()
        server.process.wait(30)
        assert text_after(click, "answer").startswith("The request got no answer")


def test_schemathesis_finds_no_fault(server, tmp_path):
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.base_url}/openapi.json"]
    # The server reads more spellings than the specification lists, such as "12" for 12.
    command += ["--checks=all", "--exclude-checks=negative_data_rejection"]
    command += ["--max-examples=100", "--seed=0", "--phases=examples,coverage,fuzzing"]
    environment = os.environ | {"NO_PROXY": "127.0.0.1"}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_token_guards_everything_about_the_model(serving, model_path):
    with serving(model_path, token="secret") as server:
        for header, status in (("", 401), ("Bearer wrong", 401), ("Bearer secret", 200)):
            server.headers["Authorization"] = header
            assert server.post("/predict", json=ROWS[0]).status_code == status
            assert server.get("/metrics").status_code == status
            assert server.get("/openapi.json").status_code == status
            assert server.get("/health").status_code == server.get("/ready").status_code == 200


def test_an_address_beyond_loopback_needs_a_token_or_an_explicit_waiver(monkeypatch):
    monkeypatch.setenv("TABVERDICT_TOKEN", " ")
    for host in ("0.0.0.0", "::", ""):
        with pytest.raises(tabverdict.InputError, match="TABVERDICT_TOKEN"):
            bearer_token(host, no_auth=False)
    assert bearer_token("0.0.0.0", no_auth=True) is None
    assert bearer_token("::1", no_auth=False) is None


def test_a_taken_port_or_a_missing_model_stops_the_start(model_path, tmp_path, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["serve", str(model_path), "--port", str(taken.getsockname()[1])]) == 2
    assert main(["serve", str(tmp_path), "--port", "0"]) == 2
    errors = capsys.readouterr().err
    assert "Try another --host or --port" in errors
    assert "holds no <number>/model.onnx" in errors

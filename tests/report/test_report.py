"""The page, the summary and the figures of finished projects."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from markdown_it import MarkdownIt
from ruamel.yaml import YAML

import tabverdict
from tabverdict.audit.findings import Audit, Finding
from tabverdict.errors import InputError
from tabverdict.project.params import read_params
from tabverdict.report.page import Report
from tabverdict.report.summary_text import summary_text
from tabverdict.table.schema import read_schema
from tabverdict.verdict.costs import Profile
from tabverdict.verdict.evaluation import Evaluation
from tests.projects import make_table, run, start_project, workspace
from tests.stages import run_script

PROJECTS = ["binary_project", "multiclass_project", "regression_project", "committee_project"]
MARKUP = "<img src=x> | [a](b) `@c`"
needs_browser = pytest.mark.skipif(
    not (shutil.which("chromium") and shutil.which("pdftotext")),
    reason="needs Chromium and Poppler",
)


@pytest.fixture(scope="module")
def committee_project(tmp_path_factory):
    """Everything that can be declared for the verdict, at once."""
    table, random = make_table("binary"), np.random.default_rng(1)
    table["group"] = random.choice([MARKUP, "other"], len(table))
    table["old_score"] = table["amount"] * random.lognormal(0, 1, len(table))
    settings = {
        "seeds": 2,
        "gbt.trials": 2,
        "decision.value.true_positive": "0.6 * amount - 5",
        "decision.value.false_positive": -5,
        "decision.capacity": 0.25,
    }
    folder = tmp_path_factory.mktemp("committee") / "project"
    start_project(folder, table, "--time", "joined", settings=settings)
    yaml = YAML()
    schema = yaml.load(folder / workspace.schema)
    schema["columns"]["amount"]["monotone"] = "increasing"
    schema["columns"]["group"].update(role="ignore", segment=True)
    schema["columns"]["old_score"]["role"] = "incumbent"
    yaml.dump(schema, folder / workspace.schema)
    run("dvc", "repro", cwd=folder)
    return folder


def report_of(project):
    return Report(
        read_schema(project / workspace.schema),
        Evaluation.load(project / workspace.work.evaluation),
        Profile.load(project / workspace.work.profile),
        Audit.load(project / workspace.audit),
    )


def print_in_browser(page, folder):
    """The text of each printed sheet, and the console's messages."""
    command = ["chromium", "--headless", "--disable-gpu", "--disable-background-networking"]
    command += ["--no-sandbox"] * (os.geteuid() == 0)
    command += ["--no-first-run", "--disable-component-update", f"--user-data-dir={folder}"]
    command += ["--enable-logging=stderr", f"--print-to-pdf={folder / 'page.pdf'}", page.as_uri()]
    log = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stderr
    text = run("pdftotext", "-raw", "page.pdf", "-", cwd=folder).stdout
    sheets = [" ".join(sheet.split()) for sheet in text.replace("ﬁ", "fi").split("\f")]
    return sheets, [line for line in log.splitlines() if ":CONSOLE" in line]


@needs_browser
@pytest.mark.parametrize("name", PROJECTS)
def test_the_first_printed_sheet_holds_the_verdict_why_and_the_four_numbers(
    request, name, tmp_path
):
    project = request.getfixturevalue(name)
    (first, *rest), console = print_in_browser(project / workspace.page, tmp_path)
    assert console == []
    summary = summary_text(report_of(project).evaluation)
    for words in [summary.headline, *summary.reasons, "opens them once"]:
        assert words.replace(" ", "") in first.replace(" ", "")
    for card in [r"How good .?\d", r"How fast \d", r"Cost to run \$\d", r"Upkeep \d+ settings"]:
        assert re.search(card, first)
    for heading in ["Reliability", "Gains by decile", "Learning curves", "Audit", "Provenance"]:
        assert heading in " ".join(rest)
    if name == "committee_project":
        assert MARKUP in " ".join(rest)


@needs_browser
def test_a_page_that_asked_for_another_file_would_be_refused_on_the_console(
    binary_project, tmp_path
):
    page = report_of(binary_project).page().replace("<main>", '<main><img src="logo.png">')
    (tmp_path / "page.html").write_text(page, encoding="utf-8")
    _, console = print_in_browser(tmp_path / "page.html", tmp_path)
    assert "Content Security Policy" in console[0]


def test_users_text_stays_text_and_a_waiver_is_shown(binary_project):
    report = report_of(binary_project)
    target = report.schema.target.model_copy(
        update={"column": MARKUP, "labels": ["no", MARKUP], "positive": MARKUP}
    )
    texts = {"columns": [MARKUP], "message": MARKUP, "remedy": MARKUP, "waiver": f"For {MARKUP}"}
    findings = [Finding(code="value_gives_class", severity="info", **texts)]
    importance = {name: {MARKUP: 1.0} for name in report.profile.importance}
    report = replace(
        report,
        schema=report.schema.model_copy(update={"target": target}),
        audit=report.audit.model_copy(update={"findings": findings, "withheld": [MARKUP]}),
        profile=report.profile.model_copy(update={"importance": importance}),
    )
    assert "<img" not in report.page()
    assert "Reason given:</b> For &lt;img src=x&gt;" in report.page()

    comment = MarkdownIt("commonmark").enable("table").render(report.summary())
    assert comment.count("&lt;img src=x&gt;") == 2
    assert not re.search(r"<img|<a |@c", re.sub("<code>.*?</code>", "", comment))


@pytest.mark.parametrize("name", PROJECTS)
def test_the_tracked_figures_are_few_and_rounded_and_the_champion_is_copied(request, name):
    project = request.getfixturevalue(name)
    tracked = json.loads((project / workspace.metrics).read_bytes())
    verdict = tracked.pop("verdict")
    assert verdict["gain_low"] <= verdict["gain"] <= verdict["gain_high"]
    assert all(verdict["metric"] in figures for figures in tracked.values())
    numbers = [number for figures in tracked.values() for number in figures.values()]
    assert len(numbers) <= 32
    assert all(x in (round(x, 4), float(f"{x:.3g}")) for x in numbers)
    assert json.loads((project / workspace.cost).read_bytes())["gbt"]["latency_us"] > 0
    files = [project / workspace.model_file(x) for x in ("champion", verdict["champion"])]
    assert files[0].read_bytes() == files[1].read_bytes()
    assert len((project / workspace.summary).read_text(encoding="utf-8")) < 3000


@pytest.mark.parametrize("name", PROJECTS[:3])
def test_dvc_draws_every_declared_plot(request, name, tmp_path):
    project = shutil.copytree(request.getfixturevalue(name), tmp_path / "project")
    shown = json.loads(run("dvc", "plots", "show", "--json", cwd=project).stdout)
    assert not shown.get("errors")
    assert len(shown["data"]) >= 4
    assert all(plot["content"]["data"]["values"] for (plot,) in shown["data"].values())


def test_money_capacity_and_the_incumbent_reach_the_verdict(committee_project):
    report = report_of(committee_project)
    evaluation = report.evaluation
    trees = evaluation.figures["gbt"]
    assert evaluation.comparison.metric == "value"
    assert evaluation.comparison.scores["gbt"].estimate == pytest.approx(trees["value"])
    # The threshold comes from earlier rows, so later ones can pass the capacity by chance.
    assert 0 < trees["flagged"] < 0.33
    assert evaluation.over_references["incumbent"].difference.estimate == pytest.approx(
        trees["value"] - evaluation.figures["incumbent"]["value"]
    )
    for words in ["Serving cost", "Value at each threshold", "Spread over 2 seeds", "at defaults"]:
        assert words in report.page()


def test_networks_are_ineligible_under_a_monotone_constraint(committee_project):
    ruling = report_of(committee_project).evaluation.ruling
    assert ruling.objections == {name: ["monotone"] for name in ("mlp", "ndtf", "blend")}
    summary = (committee_project / workspace.summary).read_text(encoding="utf-8")
    assert "Every neural network is ruled out as unable to honour" in summary
    assert "it must gain at least" not in summary
    assert (ruling.outcome, ruling.champion) == ("baseline", "gbt")


def test_the_shipped_file_honours_the_monotone_constraint(committee_project):
    amounts, customers = np.geomspace(2, 200, 50), make_table("binary", rows=20, seed=1)
    sweep = customers.loc[customers.index.repeat(50)].assign(amount=np.tile(amounts, 20))
    model = tabverdict.load(committee_project / workspace.model_file("champion"))
    steps = np.diff(model.predict(sweep)["probability_yes"].to_numpy().reshape(20, 50))
    assert steps.min() >= 0
    assert steps.sum(axis=1).min() > 0


def test_a_monotone_constraint_on_several_classes_is_refused(multiclass_project, tmp_path):
    text = (multiclass_project / workspace.schema).read_text(encoding="utf-8")
    path = tmp_path / "schema.yaml"
    path.write_text(text.replace("amount: {", "amount: {monotone: increasing, "), encoding="utf-8")
    with pytest.raises(InputError, match=r"amount\.monotone"):
        read_schema(path)


def test_periods_and_an_attribute_that_no_model_sees_share_out_the_money(committee_project):
    report = report_of(committee_project)
    evaluation = report.evaluation
    assert [x.column for x in evaluation.breakdowns] == ["joined", "group"]
    for breakdown in evaluation.breakdowns:
        total = sum(each.rows * each.figures["gbt"]["value"] for each in breakdown.slices)
        assert total / evaluation.rows == pytest.approx(evaluation.figures["gbt"]["value"])
    assert report.page().count("no model sees this column") == 1


def test_measured_times_change_the_figures_only_through_a_budget(
    binary_project, tmp_path, monkeypatch
):
    monkeypatch.chdir(shutil.copytree(binary_project, tmp_path / "project"))
    params, before = read_params(workspace.params), workspace.metrics.read_bytes()
    profile = json.loads(workspace.work.profile.read_bytes())
    for name, cost in profile["costs"].items():
        cost["latency_us"] = 50 if name == "ndtf" else 5000
    workspace.work.profile.write_text(json.dumps(profile))
    run_script("evaluate", params)
    assert workspace.metrics.read_bytes() == before

    budget = params.verdict.model_copy(update={"max_latency_us": 100})
    run_script("evaluate", params.model_copy(update={"verdict": budget}))
    shipped = workspace.model_file("champion").read_bytes()
    assert shipped == workspace.model_file("ndtf").read_bytes()
    assert "slower than the budget of 100 µs" in report_of(tmp_path / "project").page()


@pytest.mark.parametrize(
    ("outcome", "champion", "standing", "headline"),
    [
        ("network", "mlp", "wins", "earns its slot: ship the neural network"),
        ("baseline", "gbt", "falls_short", "does not earn its slot"),
        ("inconclusive", "gbt", "undecided", "keep the boosted trees"),
    ],
)
def test_each_outcome_leads_the_page_and_the_summary(
    binary_project, outcome, champion, standing, headline
):
    report = report_of(binary_project)
    ruling = report.evaluation.ruling
    changes = {"outcome": outcome, "champion": champion, "challenger": "mlp"}
    ruling = ruling.model_copy(update=changes | {"standings": ruling.standings | {"mlp": standing}})
    report = replace(report, evaluation=report.evaluation.model_copy(update={"ruling": ruling}))
    assert headline in re.search("<h1>(.*)</h1>", report.page())[1]
    assert headline in report.summary().splitlines()[0]

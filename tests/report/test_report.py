"""The page, the summary and the figures of finished projects."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from markdown_it import MarkdownIt
from markupsafe import Markup
from ruamel.yaml import YAML

import tabverdict
from tabverdict.audit.findings import Audit, Finding
from tabverdict.errors import InputError
from tabverdict.project.params import read_params
from tabverdict.project.runner import run_release
from tabverdict.report.page import Report
from tabverdict.report.summary_text import NAMES, summary_text
from tabverdict.table.schema import read_schema
from tabverdict.verdict.costs import Profile
from tabverdict.verdict.evaluation import Evaluation
from tests.browser import needs_browser, open_page
from tests.projects import make_table, run, start_project, workspace
from tests.stages import run_script

PROJECTS = ["binary_project", "multiclass_project", "regression_project", "committee_project"]
LONG_NAME = "_CUSTOMER_MONTHLY_AVERAGE_WITHDRAWAL_AMOUNT_OVER_THE_LAST_TWELVE_MONTHS"
MARKUP = "<img src=x> | [a](b) `@c`"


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


def write_page(html, folder):
    (folder / "page.html").write_text(html, encoding="utf-8")
    return folder / "page.html"


def text_of(html):
    return Markup(html[html.index("<main>") :]).striptags()


def assert_whole(page):
    assert page.console == []
    assert page.faults(390) == page.faults(820) == page.faults(1280) == []
    assert page.faults_in_print() == []


def assert_first_sheet(sheet, summary):
    for words in [summary.headline, *summary.reasons, "opens those once"]:
        assert words.replace(" ", "") in sheet.replace(" ", "")
    for card in [r"How good .?\d", r"How fast \d", r"Cost to run \$\d", r"Upkeep \d+ settings"]:
        assert re.search(card, sheet)


@needs_browser
@pytest.mark.parametrize("name", PROJECTS)
def test_the_page_is_whole_and_its_first_sheet_holds_the_verdict_why_and_the_four_numbers(
    request, name, tmp_path
):
    report = report_of(request.getfixturevalue(name))
    with open_page(write_page(report.page(), tmp_path)) as page:
        assert_whole(page)
        first, *rest = page.sheets()
        links = page.evaluate("[...document.querySelectorAll('nav a')].map(a => a.hash.slice(1))")
        assert page.evaluate("[...document.querySelectorAll('main > h2')].map(h => h.id)") == links
    assert_first_sheet(first, summary_text(report.evaluation))
    for heading in ["Reliability", "Gains by decile", "Learning curves", "Audit", "Provenance"]:
        assert heading in " ".join(rest)
    if name == "committee_project":
        assert MARKUP.replace(" ", "") in "".join(rest).replace(" ", "")


def enlarged(document):
    """With long names for two columns, and every amount of money in the billions."""

    def enlarge(value, is_money=False):
        if isinstance(value, dict):
            return {k: enlarge(v, is_money or k in ("value", "scores")) for k, v in value.items()}
        if isinstance(value, list):
            return [enlarge(each, is_money) for each in value]
        return value * -1234567 if is_money and isinstance(value, float) else value

    text = json.dumps(enlarge(document.model_dump(mode="json", exclude={"decision"})))
    fields = json.loads(re.sub(r"\b(shop|group)\b", rf"\1{LONG_NAME}", text))
    return document.model_validate(document.model_dump() | fields)


@needs_browser
def test_large_amounts_long_names_and_seven_reasons_fit(committee_project, tmp_path, monkeypatch):
    report = report_of(committee_project)
    summary = replace(
        summary_text(report.evaluation),
        headline="A headline that runs on for as long as two whole lines of the printed sheet do.",
        reasons=[f"Reason {n} " + "fills two lines of the sheet, " * 6 for n in range(7)],
    )
    monkeypatch.setattr("tabverdict.report.page.summary_text", lambda *_: summary)
    parts = map(enlarged, (report.evaluation, report.profile, report.audit))
    html = Report(report.schema, *parts).page()
    assert html.count(LONG_NAME) >= 3
    with open_page(write_page(html, tmp_path)) as page:
        assert_whole(page)
        assert_first_sheet(page.sheets()[0], summary)


@needs_browser
def test_the_release_page_is_whole(committee_project, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(committee_project, tmp_path / "project"))
    monkeypatch.setenv("DVC_NO_ANALYTICS", "1")
    run_release(workspace)
    html = (workspace.releases / "1" / "release.html").read_text(encoding="utf-8")
    with open_page(write_page(html.replace("outcome", LONG_NAME), tmp_path)) as page:
        assert_whole(page)


@needs_browser
def test_the_browser_finds_each_kind_of_fault(binary_project, tmp_path):
    faulty = """<main><img src="logo.png"><p style="width: 900px">wide</p>
    <p style="width: 20px">1,234,567</p>
    <svg viewBox="0 0 2000 99"><text y="40">small</text><text y="45">over</text></svg>
    <div class="card" style="overflow: auto; white-space: nowrap">{}</div>"""
    html = report_of(binary_project).page().replace("<main>", faulty.format("long " * 99))
    with open_page(write_page(html, tmp_path)) as page:
        assert "Content Security Policy" in page.console[0]
        for faults in (page.faults(390), page.faults_in_print()):
            for fault in ["px wide", "px text: small", "outside its div: long", "number: 1,234"]:
                assert fault in " ".join(faults)
        assert "over overlaps small" in page.faults(1280)


def test_figures_that_differ_are_reconciled(regression_project, multiclass_project):
    report = report_of(regression_project)
    text, compared = text_of(report.page()), report.evaluation.rows
    held = sum(fold.held_rows for fold in report.audit.split.folds)
    assert f"hold out {held:,} rows, and the models are compared on {compared:,} of them" in text
    assert f"The remaining {held - compared:,} have" in text
    assert "Interval coverage (aim 90%)" in text
    assert "read their columns but not their labels" in text

    report = report_of(multiclass_project)
    text, trees = text_of(report.page()), report.evaluation.records["gbt"]
    assert f"at round {trees.curve.chosen} ({trees.recipe['trees']} trees in the file)" in text
    assert "a tree for each of the 3 classes" in text
    assert f"compared on all {report.evaluation.rows:,} rows" in text


def test_a_new_model_needs_no_change_to_the_templates(binary_project, monkeypatch):
    report = report_of(binary_project)
    monkeypatch.setitem(NAMES, "novel", "Novel model")
    evaluation, profile = (
        part.model_validate_json(part.model_dump_json().replace('"ndtf"', '"novel"'))
        for part in (report.evaluation, report.profile)
    )
    html = replace(report, evaluation=evaluation, profile=profile).page()
    assert "Novel model (novel)" in html
    assert not re.search("ndtf|neural forest", html, re.IGNORECASE)
    classes = set(re.findall(r'class="key ([\w-]+)"', html))
    colours = {re.search(rf"\.{name} {{ --series: (.*?);", html)[1] for name in classes}
    assert len(colours) == len(evaluation.records)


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

"""The alerts and the dashboard, against promtool and a running server."""

import json
import re

import yaml

from processes import ROOT, fetch, run, wait_until

ALERTS, CASES = ROOT / "deploy/alerts.yaml", ROOT / "deploy/tests/alerts.yaml"
RULES = [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]
PANELS = json.loads((ROOT / "deploy/dashboard.json").read_text())["panels"]
QUERIES = [target["expr"] for panel in PANELS for target in panel["targets"]]
EXPRESSIONS = QUERIES + [rule["expr"] for rule in RULES]


def test_every_alert_has_a_case_that_fires_and_one_that_does_not():
    run("promtool", "check", "rules", ALERTS)
    run("promtool", "test", "rules", CASES)
    cases = yaml.safe_load(CASES.read_text())["tests"]
    checks = [check for case in cases for check in case["alert_rule_test"]]
    assert {(check["alertname"], bool(check["exp_alerts"])) for check in checks} == {
        (rule["alert"], fires) for rule in RULES for fires in (True, False)
    }


def test_the_dashboards_queries_parse(tmp_path):
    rules = [
        {"record": f"query_{number}", "expr": query.replace("$__rate_interval", "1m")}
        for number, query in enumerate(QUERIES)
    ]
    (tmp_path / "rules").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    assert f"{len(QUERIES)} rules found" in run("promtool", "check", "rules", tmp_path / "rules")


def test_every_metric_and_label_that_is_named_is_exposed(release, outside):
    def scrape():
        return "".join(fetch(f"{url}/metrics")[1] for url in release.monitors.values())

    release.outlay("webhook", "add", f"{outside[0]}/events")
    for amount in ("1", "1000000", "not a number"):
        release.spend(amount)
    wait_until(lambda: 'status="DELIVERED"' in scrape())
    exposed = {}
    for name, labels in re.findall(r"^(outlay_\w+)(\S*) ", scrape(), re.MULTILINE):
        exposed.setdefault(name, {"job"}).update(re.findall(r'(\w+)="', labels))
    for expression in EXPRESSIONS:
        selectors = re.findall(r"(outlay_\w+)(\{.*?\})?", expression)
        assert selectors
        grouping = set(re.findall(r"by \((\w+)\)", expression))
        for name, matchers in selectors:
            assert name in exposed
            assert grouping | set(re.findall(r'(\w+)=~?"', matchers)) <= exposed[name], expression


def test_every_label_value_that_is_matched_is_in_the_api():
    api = "".join(path.read_text() for path in (ROOT / "proto/outlay/v1").glob("*.proto"))
    names = re.findall(r"^ +(?:rpc )?([A-Z]\w+)(?:\(| = \d)", api, re.MULTILINE)
    matched = set(re.findall(r"\w+", " ".join(re.findall(r'=~?"([\w|]+)"', "".join(EXPRESSIONS)))))
    assert matched
    assert matched <= set(names)


def test_the_manual_explains_every_alert():
    manual = (ROOT / "docs/monitoring.md").read_text()
    assert set(re.findall(r"`(Outlay[A-Z]\w+)`", manual)) == {rule["alert"] for rule in RULES}

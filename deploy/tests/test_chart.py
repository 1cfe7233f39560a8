"""What the chart renders."""

import re

import pytest
import yaml

import chart
from processes import BINARY, attempt, run


@pytest.fixture(scope="module", params=chart.SAMPLES)
def manifests(request):
    return chart.render(request.param)


@pytest.mark.parametrize("sample", chart.SAMPLES)
def test_an_upgrade_generates_nothing(sample):
    first = chart.render(sample)
    assert first == chart.render(sample) == chart.render(sample, "--is-upgrade")
    assert "Secret" not in {manifest["kind"] for manifest in first}


def test_the_chart_names_the_binarys_version():
    version = yaml.safe_load((chart.CHART / "Chart.yaml").read_text())["appVersion"]
    assert run(BINARY, "--version").split() == ["outlay", version]


def test_each_secret_goes_only_where_it_is_used():
    holders = {}
    for role, pod in chart.pods(chart.render("executor")).items():
        for name, value in chart.variables(pod).items():
            if value is None:
                holders.setdefault(name, set()).add(role)
    assert holders == {
        "OUTLAY_ROOT_KEY": {"gateway", "policy", "approval", "ledger", "notifier"},
        "OUTLAY_DATABASE_URL": {"ledger", "migrate"},
        "OUTLAY_REDIS_URL": {"policy", "approval"},
    }


def test_every_variable_is_one_that_its_service_reads(manifests):
    # These have no flag, so only the command's own help lists them.
    flagless = {"OUTLAY_ROOT_KEY", "OUTLAY_TICKET_KEYS", "OUTLAY_CHECKPOINT_KEYS", "OUTLAY_CA_FILE"}
    assert flagless <= set(re.findall(r"OUTLAY_\w+", run(BINARY, "--help")))
    for pod in chart.pods(manifests).values():
        known = re.findall(r"OUTLAY_\w+", run(BINARY, *chart.container(pod)["args"], "--help"))
        given = {name for name in chart.variables(pod) if name.startswith("OUTLAY_")}
        assert given - flagless - {"OUTLAY_LOG_FORMAT"} <= set(known)


def test_probes_ask_the_monitor(manifests):
    for deployment in chart.by_role(manifests, "Deployment").values():
        pod = deployment["spec"]["template"]
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            port = chart.port_number(pod, chart.container(pod)[probe]["httpGet"]["port"])
            assert chart.variables(pod)["OUTLAY_MONITOR_LISTEN"].endswith(f":{port}")


def test_network_policies_admit_each_link_and_no_other(manifests):
    pods, addresses = chart.pods(manifests), chart.addresses(manifests)
    links = {
        (caller, addresses[url.removeprefix("https://")])
        for caller, pod in pods.items()
        for name, url in chart.variables(pod).items()
        if re.fullmatch("OUTLAY_(POLICY|APPROVAL|LEDGER)_URL", name)
    }
    admitted = set()
    for role, policy in chart.by_role(manifests, "NetworkPolicy").items():
        assert chart.selects(policy["spec"]["podSelector"]["matchLabels"], pods[role])
        for rule in policy["spec"]["ingress"]:
            is_api = rule["ports"] == [{"port": chart.port_number(pods[role], "api")}]
            if is_api and role not in ("gateway", "executor"):
                (peer,) = rule["from"]
                labels = peer["podSelector"]["matchLabels"]
                admitted |= {(it, role) for it, pod in pods.items() if chart.selects(labels, pod)}
    assert links
    assert admitted == links
    services = chart.by_role(manifests, "Service")
    assert {services[callee]["spec"]["clusterIP"] for _, callee in links} == {"None"}


def test_a_confined_service_still_reaches_dns_and_its_links():
    manifests = chart.render("minimal", "--set=policy.egress[0].ports[0].port=6379")
    spec = chart.by_role(manifests, "NetworkPolicy")["policy"]["spec"]
    assert "Egress" in spec["policyTypes"]
    assert {port["port"] for rule in spec["egress"] for port in rule["ports"]} == {53, 6379, 7423}


def test_an_upgrade_leaves_the_autoscalers_count_alone(manifests):
    scaled = chart.by_role(manifests, "HorizontalPodAutoscaler")
    for role, deployment in chart.by_role(manifests, "Deployment").items():
        assert ("replicas" in deployment["spec"]) != (role in scaled)


def test_a_service_can_turn_a_default_off():
    flags = "--set=defaults.autoscaling.enabled=true,ledger.autoscaling.enabled=false"
    scaled = chart.by_role(chart.render("minimal", flags), "HorizontalPodAutoscaler")
    assert set(scaled) == {"gateway", "policy", "approval", "notifier"}


def test_a_changed_executor_file_rolls_only_the_executor():
    before = chart.pods(chart.render("executor"))
    after = chart.pods(chart.render("executor", "--set=executor.config.http.search.price=1 USD"))
    assert [role for role in before if before[role] != after[role]] == ["executor"]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("gateway.tls.secretName=", "gateway.tls.allowPlaintext"),
        ("image.repository=", "set image.repository"),
        ("publicUrl=", "set publicUrl"),
        ("publicUrl=outlay.example.com", "publicUrl"),
        ("secrets.rootKey.name=", "rootKey"),
        ("secrets.rootKey.value=abc", "value"),
        ("ledger.replica=3", "replica"),
        ("policy.replicas=9", "maxReplicas"),
        ("jwt.issuer=someone", "jwt"),
        ("oidc.issuer=https://id.example.com", "oidcClientSecret"),
        ("executor.enabled=true,executor.tls.allowPlaintext=true", "set executor.config"),
    ],
)
def test_a_mistake_in_the_values_is_named(setting, message):
    done = attempt("helm", "template", chart.CHART, chart.values("minimal"), "--set", setting)
    assert done.returncode != 0
    assert message in done.stderr

"""Rendering the chart, and reading what it renders."""

import yaml

from processes import ROOT, run

CHART = ROOT / "helm/outlay"
SAMPLES = sorted(path.name.removesuffix("-values.yaml") for path in CHART.glob("ci/*"))


def values(sample):
    return f"--values={CHART}/ci/{sample}-values.yaml"


def render(sample, *flags, release="outlay"):
    text = run("helm", "template", release, CHART, values(sample), *flags)
    return [manifest for manifest in yaml.safe_load_all(text) if manifest]


def by_role(manifests, *kinds):
    return {
        manifest["metadata"]["labels"]["app.kubernetes.io/component"]: manifest
        for manifest in manifests
        if manifest["kind"] in kinds
    }


def pods(manifests):
    owners = by_role(manifests, "Deployment", "Job")
    return {role: owner["spec"]["template"] for role, owner in owners.items()}


def container(pod):
    (only,) = pod["spec"]["containers"]
    return only


def variables(pod):
    """A reference to a secret is None."""
    return {variable["name"]: variable.get("value") for variable in container(pod)["env"]}


def selects(labels, pod):
    return labels.items() <= pod["metadata"]["labels"].items()


def port_number(pod, name):
    return {port["name"]: port["containerPort"] for port in container(pod)["ports"]}[name]


def addresses(manifests):
    """The role behind each Service's NAME:PORT, found as the cluster would find it."""
    found = {}
    for service in by_role(manifests, "Service").values():
        spec, (port,) = service["spec"], service["spec"]["ports"]
        ((role, pod),) = [it for it in pods(manifests).items() if selects(spec["selector"], it[1])]
        target = port_number(pod, port["targetPort"])
        assert variables(pod)["OUTLAY_LISTEN"].endswith(f":{target}")
        assert spec.get("clusterIP") != "None" or port["port"] == target
        found[f"{service['metadata']['name']}:{port['port']}"] = role
    return found

"""The manifests before a real API server. It has no nodes, so no pod runs."""

import json
import secrets
import signal
import ssl
from contextlib import ExitStack

import pytest
import trustme

import chart
from processes import daemon, fetch, free_port, run


class Cluster(ExitStack):
    def start(self, folder):
        authority, self.trust = trustme.CA(), ssl.create_default_context()
        authority.configure_trust(self.trust)
        authority.cert_pem.write_to_path(folder / "ca.pem")
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
            folder / "server.pem"
        )
        self.folder, self.token, port = folder, secrets.token_hex(16), free_port()
        self.url = f"https://127.0.0.1:{port}"
        (folder / "tokens").write_text(f"{self.token},admin,admin,system:masters\n")
        etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        store = [
            "etcd",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        ]
        server = [
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={port}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--tls-cert-file=server.pem",
            "--tls-private-key-file=server.pem",
            "--token-auth-file=tokens",
            "--service-account-issuer=test",
            "--service-account-key-file=server.pem",
            "--service-account-signing-key-file=server.pem",
        ]
        for command, is_ready in [
            (store, lambda: fetch(f"{etcd}/health")[0] == 200),
            (server, lambda: self.call("/readyz")[0] == 200),
        ]:
            log = folder / f"{command[0]}.log"
            self.enter_context(daemon(command, log, is_ready, stop=signal.SIGKILL, cwd=folder))
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        for path, metadata in [
            ("/api/v1/namespaces", {"name": "outlay", "labels": labels}),
            ("/api/v1/namespaces/outlay/serviceaccounts", {"name": "default"}),
        ]:
            status, text = self.call(path, {"metadata": metadata})
            assert status == 201, text

    def call(self, path, body=None):
        headers = {"authorization": f"Bearer {self.token}", "content-type": "application/json"}
        return fetch(self.url + path, body and json.dumps(body).encode(), headers, self.trust)

    def dry_run(self, manifest):
        return self.call(f"{collection(manifest)}?dryRun=All&fieldValidation=Strict", manifest)

    def helm(self, *arguments):
        environment = {
            "HOME": self.folder,
            "HELM_KUBEAPISERVER": self.url,
            "HELM_KUBECAFILE": self.folder / "ca.pem",
            "HELM_KUBETOKEN": self.token,
        }
        return run("helm", "--namespace=outlay", *arguments, env=environment)


def collection(manifest):
    version, plural = manifest["apiVersion"], manifest["kind"].lower().replace("policy", "policie")
    return f"/{'api' if version == 'v1' else 'apis'}/{version}/namespaces/outlay/{plural}s"


def as_pod(template):
    metadata = template["metadata"] | {"name": "pod"}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster() as cluster:
        cluster.start(tmp_path_factory.mktemp("cluster"))
        yield cluster


@pytest.mark.parametrize("release", ["outlay", "r" * 53])
@pytest.mark.parametrize("sample", chart.SAMPLES)
def test_every_manifest_and_pod_is_admitted_as_restricted(cluster, sample, release):
    manifests = chart.render(sample, release=release)
    pods = chart.pods(manifests).values()
    for manifest in [*manifests, *map(as_pod, pods)]:
        status, text = cluster.dry_run(manifest)
        assert status == 201, text
    assert all(chart.container(pod)["securityContext"]["readOnlyRootFilesystem"] for pod in pods)


def test_the_server_refuses_a_root_pod_and_an_unknown_field(cluster):
    pod = as_pod(chart.pods(chart.render("minimal"))["ledger"])
    pod["spec"]["securityContext"]["runAsUser"] = 0
    assert "violates PodSecurity" in cluster.dry_run(pod)[1]
    pod["spec"]["misspelt"] = True
    assert "unknown field" in cluster.dry_run(pod)[1]


def test_an_upgrade_with_the_same_values_replaces_no_pod(cluster):
    def generations():
        items = json.loads(cluster.call("/apis/apps/v1/namespaces/outlay/deployments")[1])["items"]
        return {item["metadata"]["name"]: item["metadata"]["generation"] for item in items}

    # The migration would wait for a node.
    arguments = ["live", chart.CHART, chart.values("executor"), "--no-hooks"]
    cluster.helm("install", *arguments)
    before = generations()
    cluster.helm("upgrade", *arguments)
    assert len(before) == 6
    assert generations() == before
    cluster.helm("upgrade", *arguments, "--set=image.tag=next")
    assert all(generation > before[name] for name, generation in generations().items())

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import chart
from processes import BINARY, run
from stack import ROLES, Stack


@pytest.fixture(scope="session")
def outside():
    """Stands in for a paid API and a webhook's endpoint. Yields its URL and what it was sent."""
    calls = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("content-length", 0)))
            calls.append((self.path, self.headers.get("authorization")))
            self.send_response(200)
            self.send_header("content-length", "0")
            self.end_headers()

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}", calls
        server.shutdown()


class Release(Stack):
    """Does a kubelet's part: it fills in names, secrets and mounts, and changes nothing else."""

    def install(self, manifests, api_url):
        self.start_stores()
        self.pods = chart.pods(manifests)
        public_url = f"https://localhost:{self.ports['gateway']}"
        self.names = {
            "https://outlay.example.com": public_url,
            "https://api.example.com": api_url,
            **{
                address: f"127.0.0.1:{self.ports[role]}"
                for address, role in chart.addresses(manifests).items()
            },
        }
        leaf = self.authority.issue_cert("localhost")
        tls = {
            "tls.crt": leaf.cert_chain_pems[0].bytes().decode(),
            "tls.key": leaf.private_key_pem.bytes().decode(),
        }
        self.secrets = {
            "outlay": {
                "root-key": self.root_key,
                "database-url": f"postgres://outlay@127.0.0.1:{self.ports['postgres']}/outlay",
                "redis-url": f"redis://127.0.0.1:{self.ports['redis']}",
            },
            "outlay-tls": tls,
            "outlay-executor-tls": tls,
        }
        self.config_maps = {
            "outlay-authority": {"ca.crt": self.authority.cert_pem.bytes().decode()},
            **{
                config["metadata"]["name"]: config["data"]
                for config in chart.by_role(manifests, "ConfigMap").values()
            },
        }
        run(BINARY, *chart.container(self.pods["migrate"])["args"], env=self.environment("migrate"))
        for role in ROLES:
            self.start_pod(role)
        self.open_workspace(public_url)

    def start_pod(self, role):
        container = chart.container(self.pods[role])
        ready_path = container["readinessProbe"]["httpGet"]["path"]
        self.start(role, container["args"], self.environment(role), ready_path)

    def environment(self, role):
        container, environment = chart.container(self.pods[role]), {}
        names = self.names | self.mount(role)
        for source in container.get("envFrom", []):
            environment |= self.secrets[source["secretRef"]["name"]]
        for variable in container["env"]:
            if reference := variable.get("valueFrom", {}).get("secretKeyRef"):
                environment[variable["name"]] = self.secrets[reference["name"]][reference["key"]]
            else:
                environment[variable["name"]] = substitute(variable["value"], names)
        return environment

    def mount(self, role):
        pod, folders = self.pods[role], {}
        volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
        for mount in chart.container(pod)["volumeMounts"]:
            volume, folder = volumes[mount["name"]], self.folder / role / mount["name"]
            folder.mkdir(parents=True)
            if "secret" in volume:
                files = self.secrets[volume["secret"]["secretName"]]
            else:
                files = self.config_maps[volume["configMap"]["name"]]
            for name, text in files.items():
                (folder / name).write_text(substitute(text, self.names))
            folders[mount["mountPath"]] = str(folder)
        return folders


def substitute(text, names):
    for name, local in names.items():
        text = text.replace(name, local)
    return text


@pytest.fixture(scope="session")
def release(tmp_path_factory, outside):
    with Release(tmp_path_factory.mktemp("release")) as release:
        release.install(chart.render("executor", "--set=allowEgress={127.0.0.1/32}"), outside[0])
        yield release

"""What can be checked of the Compose file and the Dockerfile with no container engine."""

import json
import os
import re

import chart
from processes import ROOT, attempt, run
from stack import ROLES, Stack

CONFIG = ["docker-compose", "--env-file", os.devnull, "-f", ROOT / "deploy/compose.yaml", "config"]


def test_compose_has_no_default_secret():
    for given in ("OUTLAY_ROOT_KEY", "POSTGRES_PASSWORD"):
        done = attempt(*CONFIG, env={given: "x"})
        assert done.returncode != 0
        assert "deploy/.env" in done.stderr


def test_composes_services_pass_their_checks_and_decide_a_spend(tmp_path):
    with Stack(tmp_path) as stack:
        stack.start_stores()
        secrets = {"OUTLAY_ROOT_KEY": stack.root_key, "POSTGRES_PASSWORD": "password"}
        services = json.loads(run(*CONFIG, "--format=json", env=secrets))["services"]
        ports = {"postgres": "5432", "redis": "6379"} | {
            role: services[role]["environment"]["OUTLAY_LISTEN"].split(":")[1] for role in ROLES
        }
        for role in ROLES:
            service, environment = services[role], dict(services[role]["environment"])
            for name, value in service["environment"].items():
                for callee, port in ports.items():
                    if f"{callee}:{port}" in value:
                        assert service["networks"].keys() & services[callee]["networks"].keys()
                        local = f"127.0.0.1:{stack.ports[callee]}"
                        environment[name] = value.replace(f"{callee}:{port}", local)
            stack.start(role, service["command"], environment)
            check = [part.replace("$$", "$") for part in service["healthcheck"]["test"][1:]]
            run(*check, env=stack.environments[role])
        stack.open_workspace(f"http://127.0.0.1:{stack.ports['gateway']}")
        assert stack.spend("1.25")["state"] == "AUTHORIZED"
    assert attempt(*check, env=stack.environments["gateway"]).returncode != 0
    published = [port for service in services.values() for port in service.get("ports", [])]
    assert [(port["host_ip"], str(port["target"])) for port in published] == [
        ("127.0.0.1", ports["gateway"])
    ]


def test_the_image_agrees_with_the_workspace_and_the_chart():
    dockerfile = (ROOT / "Dockerfile").read_text()
    (rust,) = re.findall(r'rust-version = "(.+)"', (ROOT / "Cargo.toml").read_text())
    assert f"FROM rust:{rust}-" in dockerfile
    for pod in chart.pods(chart.render("executor")).values():
        user = "USER {runAsUser}:{runAsGroup}\n".format(**pod["spec"]["securityContext"])
        assert user in dockerfile

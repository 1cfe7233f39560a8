//! The rules of who may depend on what.

use std::process::Command;

use serde_json::Value;

#[test]
fn each_crate_keeps_to_its_job() {
    let metadata = Command::new(env!("CARGO"))
        .args(["metadata", "--no-deps", "--format-version=1"])
        .output()
        .unwrap();
    let metadata: Value = serde_json::from_slice(&metadata.stdout).unwrap();
    let mut edges = Vec::new();
    for package in metadata["packages"].as_array().unwrap() {
        let shipped = package["dependencies"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|dependency| dependency["kind"].is_null());
        edges.extend(shipped.map(|dependency| {
            (package["name"].as_str().unwrap(), dependency["name"].as_str().unwrap())
        }));
    }
    let users = |name: &str| {
        let mut users: Vec<_> =
            edges.iter().filter(|edge| edge.1 == name).map(|edge| edge.0).collect();
        users.sort_unstable();
        users
    };
    for service in [
        "outlay-executor",
        "outlay-gateway",
        "outlay-policy",
        "outlay-approval",
        "outlay-ledger",
        "outlay-notifier",
        "outlay-console",
        "outlay-mcp",
    ] {
        assert_eq!(users(service), ["outlay"], "only the binary wires services together");
    }
    assert_eq!(users("sqlx"), ["outlay-ledger", "outlay-loadtest"]);
    for client in ["outlay-executor", "outlay-mcp", "outlay-console"] {
        assert!(!users("outlay-keys").contains(&client), "{client} is only a client");
    }
    assert_eq!(users("redis"), ["outlay-counters"]);
    assert_eq!(users("outlay-testbed"), ["outlay-faults", "outlay-loadtest"]);
    assert!(!users("outlay-rules").contains(&"outlay-gateway"), "the gateway holds no rule");
    for source_of_effects in ["tokio", "rand", "outlay-runtime"] {
        assert!(!users(source_of_effects).contains(&"outlay-rules"), "rules are handed everything");
    }
}

//! The rules' own scenario files, run as `outlay policy test` runs a user's.

#![cfg(test)]

use std::fs;

use outlay_rules::rehearsal::Scenarios;

fn failures(source: &str) -> Vec<String> {
    let scenarios = Scenarios::read(source).unwrap();
    let outcomes = scenarios.run(scenarios.policy.as_deref().unwrap()).unwrap();
    outcomes
        .into_iter()
        .filter_map(|outcome| Some(format!("{}: {}", outcome.name, outcome.failure?)))
        .collect()
}

#[test]
fn every_scenario_holds() {
    let mut files = 0;
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/scenarios")).unwrap() {
        let path = file.unwrap().path();
        assert_eq!(failures(&fs::read_to_string(&path).unwrap()), [""; 0], "{}", path.display());
        files += 1;
    }
    assert!(files > 0);
}

#[test]
fn a_scenario_that_does_not_hold_fails_at_its_line() {
    let source = "policy: 'caps: [{ scope: agent, per: day, limit: 10 USD }]'
agents: [{ name: wren, tools: [pay] }]
payees: [{ name: Shop, destinations: [x] }]
scenarios:
  - { name: state, steps: [{ ask: 6 USD, repeat: 2, expect: authorized }] }
  - { name: reason, steps: [{ ask: 11 USD, expect: denied, reason: NO_CAP }] }
  - { name: silent, steps: [{ ask: 1 USD }] }
  - { name: refusal, steps: [{ ask: 1 USD, name: a, expect: authorized }, { approve: a }] }";
    let expected = [
        "state: line 5: expected authorized; got denied, OVER_CAP",
        "reason: line 6: expected denied, NO_CAP; got denied, OVER_CAP",
        "silent: line 7: expect: it is missing",
        "refusal: line 8: expected no refusal; got refused, WRONG_STATE",
    ];
    let failures = failures(source);
    assert!(
        failures.len() == 4
            && failures.iter().zip(expected).all(|(got, start)| got.starts_with(start)),
        "{failures:#?}"
    );
}

//! Every reader that is Outlay's own, on seeded noise and on sound input with small changes.

use outlay_api::json::Form;
use outlay_keys::{Holder, Keys, RootKey};
use outlay_rules::{Config, admin::policy, money, page};
use proptest::{prelude::*, sample::Index, test_runner::RngSeed};

use crate::tenant::verify;

const POLICY: &str = include_str!("../../../examples/policy/policy.yaml");
const KEY: &str = include_str!("../golden/format-1.key");
const EXPORT: &str = include_str!("../golden/format-1.jsonl");

/// A text with a few characters replaced by others.
fn changed(text: &str, (start, length, by): &(Index, usize, String)) -> String {
    let letters: Vec<char> = text.chars().collect();
    let start = start.index(letters.len());
    letters[..start]
        .iter()
        .copied()
        .chain(by.chars())
        .chain(letters.iter().copied().skip(start + length))
        .collect()
}

fn change() -> impl Strategy<Value = (Index, usize, String)> {
    (any::<Index>(), 0..4_usize, "[ -~\\né\u{202e}]{0,3}")
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn an_amount_is_refused_or_means_its_digits(text in "[0-9]{0,14}[.,]?[0-9]{0,8}|[-+ 0-9.eE_]{0,12}|\\PC{0,6}") {
        if let Ok(amount) = money::parse("amount", &text) {
            let (whole, fraction) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
            let digits = format!("0{whole}{fraction:0<12}");
            prop_assert_eq!(digits.parse::<u128>().unwrap(), u128::try_from(amount).unwrap() * 1_000_000);
        }
    }

    #[test]
    fn a_changed_key_is_refused(change in change()) {
        let keys = Keys::new(&"5a".repeat(32).parse::<RootKey>().unwrap()).unwrap();
        let key = keys.issue(Holder::Agent, outlay_api::WorkspaceId(7)).text;
        prop_assert_eq!(keys.verify(&changed(&key, &change), 0).is_ok(), changed(&key, &change) == key);
    }

    #[test]
    fn a_page_token_gives_back_its_position_and_noise_names_the_field(position in "\\PC{1,20}", noise in "\\PC{1,9}") {
        prop_assert_eq!(page::position(&page::token(&position)), Ok(Some(position)));
        prop_assert!(page::position::<i64>(&noise).err().is_none_or(|refusal| refusal.message.starts_with("page_token: ")));
    }

    #[test]
    fn a_changed_policy_is_read_or_is_the_users_error(change in change()) {
        if let Err(refusal) = policy::read(&Config::default(), &changed(POLICY, &change)) {
            prop_assert_eq!(refusal.reason(), outlay_api::Reason::InvalidInput);
        }
    }

    #[test]
    fn any_bytes_are_refused_or_written_as_json(bytes in prop::collection::vec(prop_oneof![0..40_u8, any::<u8>()], 0..24)) {
        let mut json = Vec::new();
        if Form::of("Line").unwrap().write(&bytes, &mut json).is_ok() {
            prop_assert!(serde_json::from_slice::<serde_json::Value>(&json).is_ok());
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 96, failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_changed_export_verifies_only_if_it_says_the_same(change in change()) {
        let entries = |export: &str| {
            let lines = export.lines().filter(|line| !line.trim().is_empty()).map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
            lines.map(|line| line.map(|line| [line["entry"].clone(), line["details"].clone()])).collect::<Vec<_>>()
        };
        let export = changed(EXPORT, &change);
        prop_assert!(verify(&export, KEY, &[]).is_err() || entries(&export) == entries(EXPORT));
    }
}

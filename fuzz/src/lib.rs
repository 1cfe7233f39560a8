//! What `fuzz/run` feeds: each reader of outside input. None may panic, hang or pass a forgery.

use std::sync::LazyLock;

use outlay_api::v1::RequestSpendRequest;
use outlay_keys::Keys;
use outlay_proof::{Checkpoint, VerifierKeys, line};
use outlay_rules::{
    Caller, Config, admin, canonical, destination, money, page, rehearsal::Scenarios,
    spend::Request,
};
use prost::Message;

static KEYS: LazyLock<Option<Keys>> =
    LazyLock::new(|| Keys::new(&"5a".repeat(32).parse().ok()?).ok());

/// The first byte chooses the reader.
pub fn read(input: &[u8]) {
    let Some((reader, bytes)) = input.split_first() else { return };
    let (text, config) = (&*String::from_utf8_lossy(bytes), Config::default());
    match reader {
        b'a' => amount(text),
        b'c' => drop(admin::import::payees(&config, &Caller::Operator, text, true)),
        b'd' => drop(destination::read("destination", text)),
        b'e' => drop(line::form().map(|form| line::read(form, text))),
        b'f' => form(bytes),
        b'j' => drop(canonical::value(text)),
        b'k' => assert!(KEYS.as_ref().is_some_and(|keys| keys.verify(text, 0).is_err())),
        b'n' => drop((Checkpoint::claimed_by(text), VerifierKeys::read(text))),
        b'p' => drop(admin::policy::read(&config, text)),
        b'r' => drop(RequestSpendRequest::decode(bytes).map(|request| Request::read(&request))),
        b's' => drop(Scenarios::read(text)),
        b't' => drop(page::position::<page::Pinned>(text)),
        _ => {}
    }
}

fn amount(text: &str) {
    if let Ok(amount) = money::parse("amount", text) {
        assert_eq!(money::parse("amount", &money::decimal(amount.into(), "")), Ok(amount));
    }
}

fn form(bytes: &[u8]) {
    let mut json = Vec::new();
    if line::form().is_ok_and(|form| form.write(bytes, &mut json).is_ok()) {
        assert!(serde_json::from_slice::<serde_json::Value>(&json).is_ok());
    }
}

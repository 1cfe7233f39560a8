//! A ledger from each format version. These files are never edited: a later release must read them.

use outlay_api::{State, v1::*};
use outlay_proof::line;
use outlay_rules::entry;

use crate::{tenant::*, world::*};

const KEY: &str = include_str!("../golden/format-1.key");
const EXPORT: &str = include_str!("../golden/format-1.jsonl");
/// The same ledger's rows, as the first schema has them. A byte string is `x'…'`.
const ROWS: &str = include_str!("../golden/format-1.sql");

#[test]
fn the_export_verifies_and_passes_the_audit() {
    assert_eq!(entry::FORMAT, 1, "a new format needs a golden ledger of its own");
    let verified = verify(EXPORT, KEY, &[]).unwrap();
    assert_eq!(
        (
            verified.checkpoint.root.to_string().as_str(),
            verified.last,
            verified.erased,
            verified.is_audited
        ),
        ("LP/GilPlmyWzO5TDLJqEwH2afZQR8/LRYsZ0DD4OmBg=", 31, 2, true)
    );
}

async fn the_stored_ledger_opens_whole_and_goes_on(world: &mut World) {
    let rows =
        if world.blob(&[]).starts_with('x') { ROWS.into() } else { ROWS.replace(",x'", ",'\\x") };
    world.sql(&rows).await.unwrap();
    let first = line::read(line::form().unwrap(), EXPORT.lines().next().unwrap()).unwrap().entry;
    world.clock.set(entry::time(&first) + outlay_api::time::MINUTE);
    let operator = world.operator();
    let mint = async |whom| {
        operator.with(
            &operator
                .ok(MintTokenRequest { workspace_id: first.workspace_id.clone(), ..whom })
                .await
                .token,
        )
    };
    let tenant = Tenant {
        id: first.workspace_id.clone(),
        owner: mint(MintTokenRequest { email: OWNER.into(), ..Default::default() }).await,
        agent: mint(MintTokenRequest { agent: "wren".into(), ..Default::default() }).await,
        executor: mint(MintTokenRequest { executor: "bank".into(), ..Default::default() }).await,
    };
    let golden = verify(EXPORT, KEY, &[]).unwrap();
    assert_eq!(*tenant.checkpoint().await.root, golden.checkpoint.root.0);
    assert_eq!(tenant.usage().await, ["55.00", "0.00", "445.00"]);
    assert_eq!(tenant.pay("1").await.state(), State::Settled);
    assert_eq!(tenant.verify().await.last, golden.last + 3);
}

on_both_stores!(the_stored_ledger_opens_whole_and_goes_on);

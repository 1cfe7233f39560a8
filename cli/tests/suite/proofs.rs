//! What a verifier catches: in the database, in a file, and in a history that was signed again.

use base64::{Engine, engine::general_purpose::STANDARD};
use futures_util::future::join_all;
use outlay_api::{
    Reason, State,
    internal::Row,
    time::{self, HOUR},
    v1::{entry::Fact, *},
};
use outlay_proof::{
    VerifierKeys, line,
    tree::{self, Tree},
    verify_receipt,
};
use prost::Message;
use serde_json::Value;

use crate::{tenant::*, world::*};

/// A hundred entries, with a card at 8 that the owner approves at 9, and a restart among them.
async fn hundred(world: &mut World) -> Tenant {
    let tenant = world.tenant(REVIEW_ABOVE_10).await;
    tenant.owner.ok(approve(&tenant.ask("30").await)).await;
    world.restart().await;
    let tenant = tenant.through(&world.url);
    for index in 10..=100 {
        world.pass(1);
        let arguments = format!(r#"{{"z": {index}, "é": [1.50], "a": "東京"}}"#);
        tenant
            .agent
            .ok(RequestSpendRequest {
                arguments,
                memo: "für Zoë\u{202e}".into(),
                ..self_paid("0.5")
            })
            .await;
    }
    tenant
}

fn rows(export: &str) -> Vec<Row> {
    let bytes = |line: &Value, field: &str| {
        STANDARD.decode(line[field].as_str().unwrap_or_default()).unwrap().into()
    };
    let lines = export.lines().map(|line| serde_json::from_str(line).unwrap());
    lines
        .map(|line| Row {
            entry: bytes(&line, "entryBytes"),
            details: bytes(&line, "detailsBytes"),
            ..Row::default()
        })
        .collect()
}

fn text(row: &Row) -> String {
    let mut text = Vec::new();
    line::write(line::form().unwrap(), &line::bare(row), &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

fn edited(row: &Row, edit: impl Fn(&mut Entry)) -> Row {
    let mut entry = Entry::decode(&*row.entry).unwrap();
    edit(&mut entry);
    Row { entry: entry.encode_to_vec().into(), ..row.clone() }
}

fn step(entry: &mut Entry) -> &mut Step {
    let Some(Fact::Step(step)) = &mut entry.fact else { panic!("not a step") };
    step
}

fn set_amount(entry: &mut Entry, amount: &str) {
    step(entry).spend.as_mut().unwrap().amount = spend(amount).amount;
}

/// What an operator who holds the signing key can do: a new export, and its checkpoint.
fn forge(
    world: &World,
    tenant: &Tenant,
    export: &str,
    edit: impl Fn(&mut Entry),
) -> (String, String) {
    let (mut tree, mut lines, mut previous) = (Tree::default(), Vec::new(), Default::default());
    for row in rows(export) {
        let row = edited(&row, |entry| {
            edit(entry);
            entry.previous_hash = Clone::clone(&previous);
        });
        previous = tree::bytes(tree::leaf(&row.entry));
        tree.push(tree::leaf(&row.entry), |_, _| ());
        lines.push(text(&row));
    }
    let origin = outlay_proof::origin(tenant.id.parse().unwrap());
    let checkpoint = outlay_proof::Checkpoint { origin, size: tree.size(), root: tree.root() };
    (
        lines.join("\n"),
        world.keys().sign_note(&checkpoint.origin, checkpoint.text().as_bytes()).unwrap(),
    )
}

async fn an_entry_that_is_altered_in_the_database_is_named(world: &mut World) {
    let tenant = hundred(world).await;
    let (keys, checkpoint) = (tenant.keys().await, tenant.checkpoint().await.note);
    assert_eq!(tenant.verify().await.last, 100);
    let altered = edited(&rows(&tenant.export(Default::default()).await)[60], |entry| {
        set_amount(entry, "0.05")
    });
    world
        .tamper(&format!(
            "UPDATE entries SET entry = {} WHERE sequence = 61",
            world.blob(&altered.entry)
        ))
        .await;
    let refusal = tenant.owner.refusal(GetCheckpointRequest {}).await;
    assert!(
        refusal.reason() == Reason::LedgerDamaged
            && refusal.message.contains("entry 61 was changed"),
        "{refusal}"
    );
    let fault = async || {
        verify(&tenant.export(Default::default()).await, &keys, &[&checkpoint]).unwrap_err()
    };
    assert!(fault().await.starts_with("entry 61 was changed"));
    world.tamper("UPDATE entries SET entry = details WHERE sequence = 50").await;
    assert!(fault().await.starts_with("entry 50 was changed"));
    world.tamper("DELETE FROM entries WHERE sequence = 40").await;
    assert_eq!(fault().await, "entry 40 was dropped");
}

#[tokio::test]
async fn the_first_line_that_was_changed_dropped_or_moved_is_named() {
    let world = &mut World::start(Stores::Sqlite).await;
    let tenant = hundred(world).await;
    let (keys, checkpoint, export) = (
        tenant.keys().await,
        tenant.checkpoint().await.note,
        tenant.export(Default::default()).await,
    );
    let rows = rows(&export);
    let check = |edit: &dyn Fn(&mut Vec<String>)| {
        let mut lines: Vec<_> = export.lines().map(String::from).collect();
        edit(&mut lines);
        verify(&lines.join("\r\n"), &keys, &[&checkpoint])
    };
    type Edit<'a> = &'a dyn Fn(&mut Vec<String>);
    let cases: [(&str, Edit); 16] = [
        ("entry 61 was changed: its readable", &|lines| {
            lines[60] = lines[60].replace("0.50", "0.05")
        }),
        ("entry 61 was changed: its readable", &|lines| {
            lines[60] = lines[60].replace("Zoë", "Zoe")
        }),
        ("entry 61 was changed: it is not valid JSON: the key", &|lines| {
            lines[60] = lines[60].replace(r#""value""#, r#""value":"9","value""#)
        }),
        ("entry 61 was changed: unrecognized field", &|lines| {
            lines[60] = lines[60].replacen('{', r#"{"approved":true,"#, 1)
        }),
        ("entry 61 was changed: the entry after", &|lines| {
            lines[60] = text(&edited(&rows[60], |entry| set_amount(entry, "0.05")))
        }),
        ("entry 61 was changed: its hash of", &|lines| {
            lines[60] = text(&edited(&rows[60], |entry| entry.previous_hash = vec![7; 32].into()))
        }),
        ("entry 61 was changed: its sequence", &|lines| {
            lines[60] = text(&edited(&rows[60], |entry| entry.sequence = 600))
        }),
        ("entry 61 was changed: its details do", &|lines| {
            lines[60] = text(&Row { details: rows[61].details.clone(), ..rows[60].clone() })
        }),
        ("entry 61 was changed: its details are gone", &|lines| {
            lines[60] = text(&Row { details: Default::default(), ..rows[60].clone() })
        }),
        ("entry 100 was changed", &|lines| {
            lines[99] = text(&edited(&rows[99], |entry| set_amount(entry, "0.05")))
        }),
        ("entry 61 was dropped", &|lines| drop(lines.remove(60))),
        ("entry 1 was dropped", &|lines| drop(lines.remove(0))),
        ("entry 96 was dropped", &|lines| lines.truncate(95)),
        ("entry 61 was moved", &|lines| lines.swap(60, 61)),
        ("entry 81 was moved", &|lines| lines[60..=80].rotate_right(1)),
        ("entry 61 was moved or repeated", &|lines| lines.insert(61, lines[60].clone())),
    ];
    for (expected, edit) in cases {
        let error = check(edit).unwrap_err();
        assert!(error.contains(expected), "{error}, not {expected}");
    }
    let appended = edited(&rows[99], |entry| {
        (entry.sequence, entry.previous_hash) = (101, tree::bytes(tree::leaf(&rows[99].entry)))
    });
    assert!(
        check(&|lines| lines.push(text(&appended))).unwrap_err().contains("no checkpoint covers")
    );
    // As `jq` and an editor leave it.
    let respaced = check(&|lines| {
        lines
            .iter_mut()
            .for_each(|line| *line = format!(" {}\n", serde_json::from_str::<Value>(line).unwrap()))
    });
    assert!(respaced.unwrap().is_audited);
    let other = world.tenant("").await;
    assert!(
        verify(&export, &other.keys().await, &[])
            .unwrap_err()
            .contains("none of the keys signed it")
    );
    assert!(
        verify(&export, &keys, &[&checkpoint.replace("\n100\n", "\n99\n")])
            .unwrap_err()
            .contains("signature is wrong")
    );
}

#[tokio::test]
async fn a_history_that_was_signed_again_fails_a_kept_checkpoint_or_the_audit() {
    let world = &mut World::start(Stores::Sqlite).await;
    let tenant = hundred(world).await;
    let kept = tenant.checkpoint().await.note;
    tenant.ask("1").await;
    let (keys, export) = (tenant.keys().await, tenant.export(Default::default()).await);
    let at = |sequence, edit: &dyn Fn(&mut Entry)| {
        forge(world, &tenant, &export, |entry| {
            if entry.sequence == sequence {
                edit(entry)
            }
        })
    };
    let (forged, signed) = at(61, &|entry| set_amount(entry, "0.05"));
    assert!(verify(&forged, &keys, &[&signed]).is_ok());
    assert!(
        verify(&forged, &keys, &[&signed, &kept])
            .unwrap_err()
            .contains("history was rewritten from one of entries 1 to 100")
    );
    assert!(verify(&export, &keys, &[&kept]).is_ok());

    let earlier =
        step(&mut Entry::decode(&*rows(&export)[59].entry).unwrap()).spend.clone().unwrap().id;
    type Edit<'a> = &'a dyn Fn(&mut Entry);
    let cases: [(i64, &str, Edit); 7] = [
        (61, "passes the cap of 100.00 USD per day", &|entry| set_amount(entry, "44.51")),
        (61, "which had taken 1", &|entry| {
            step(entry).spend.as_mut().unwrap().id.clone_from(&earlier)
        }),
        (61, "cannot then be redeemed", &|entry| {
            step(entry).spend.as_mut().unwrap().set_state(State::Redeemed)
        }),
        (61, "goes backwards", &|entry| entry.time = Some(time::timestamp(1))),
        (9, "not for what its last step was", &|entry| set_amount(entry, "31")),
        (9, "approved as admin, and had no such role", &|entry| {
            step(entry).spend.as_mut().unwrap().approvals[0].set_role(Role::Admin)
        }),
        (9, "lacks the approval", &|entry| step(entry).spend.as_mut().unwrap().approvals.clear()),
    ];
    for (sequence, expected, edit) in cases {
        let (forged, signed) = at(sequence, edit);
        let error = verify(&forged, &keys, &[&signed]).unwrap_err();
        assert!(
            error.contains(&format!("entry {sequence} breaks the rules"))
                && error.contains(expected),
            "{error}"
        );
    }
}

async fn a_period_verifies_against_checkpoints_before_inside_and_after_it(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    let (start, mut kept) = (world.clock.now(), Vec::new());
    for _ in 0..4 {
        world.pass(HOUR);
        join_all((0..333).map(|_| tenant.agent.ok(self_paid("0.01")))).await;
        kept.push(tenant.checkpoint().await.note);
    }
    tenant.ask("1").await;
    let (keys, borrowed) =
        (tenant.keys().await, kept.iter().map(String::as_str).collect::<Vec<_>>());
    let [since_time, until_time] = [3, 4].map(|hours| Some(time::timestamp(start + hours * HOUR)));
    let request = ExportLedgerRequest {
        filter: Some(EntryFilter { since_time, until_time, ..Default::default() }),
        ..Default::default()
    };
    let export =
        tenant.export(ExportLedgerRequest { checkpoints: kept.clone(), ..request.clone() }).await;
    let verified = verify(&export, &keys, &borrowed).unwrap();
    assert_eq!((verified.first, verified.last, verified.is_audited), (674, 1006, false));
    assert_eq!(
        (verified.after_time, verified.before_time),
        (Some(start + 2 * HOUR), Some(start + 4 * HOUR))
    );
    assert!(
        verify(&tenant.export(request).await, &keys, &borrowed)
            .unwrap_err()
            .contains("Export again")
    );
    let [since_time, until_time] =
        [1, 2].map(|micros| Some(time::timestamp(start + HOUR + micros)));
    let filter = Some(EntryFilter { since_time, until_time, ..Default::default() });
    let empty = verify(
        &tenant.export(ExportLedgerRequest { filter, ..Default::default() }).await,
        &keys,
        &[],
    )
    .unwrap();
    assert_eq!((empty.first, empty.last, empty.before_time), (340, 340, Some(start + 2 * HOUR)));
    let lines: Vec<_> = export.lines().collect();
    for cut in [&lines[1..], &lines[..332]] {
        assert!(verify(&cut.join("\n"), &keys, &borrowed).unwrap_err().contains("was dropped"));
    }
}

async fn a_receipt_verifies_by_itself_and_names_the_role_at_the_click(world: &mut World) {
    let tenant =
        world.tenant(&format!("{DAY_100}\nreview: [{{ above: 10 USD, by: approver }}]")).await;
    let ana = tenant.member("ana@example.com", Role::Approver).await;
    let paid = ana.ok(approve(&tenant.ask("30").await)).await;
    tenant.executor.ok(redeem(&paid)).await;
    tenant.executor.ok(settle(&paid, "")).await;
    tenant.set_role("ana@example.com", Role::Member).await;
    join_all((0..600).map(|_| tenant.agent.ok(self_paid("0.01")))).await;
    let (receipt, keys) = (
        tenant.owner.ok(GetReceiptRequest { id: paid.id.clone() }).await,
        VerifierKeys::read(&tenant.keys().await).unwrap(),
    );
    let (_, entries) = verify_receipt(receipt.clone(), &keys).unwrap();
    assert_eq!(
        entries.iter().map(|checked| checked.entry.sequence).collect::<Vec<_>>(),
        [3, 7, 9, 10, 11, 12, 13]
    );

    let mut forged = receipt;
    let row =
        edited(&Row { entry: forged.lines[6].entry_bytes.clone(), ..Row::default() }, |entry| {
            set_amount(entry, "3")
        });
    forged.lines[6] = Line { inclusion: forged.lines[6].inclusion.clone(), ..line::of(&row) };
    assert!(
        verify_receipt(forged, &keys)
            .err()
            .unwrap()
            .to_string()
            .starts_with("entry 13 was changed")
    );
    assert_eq!(
        world.tenant("").await.owner.refused(GetReceiptRequest { id: paid.id }).await,
        Reason::NotFound
    );
    assert_eq!(
        tenant.owner.refused(ProveInclusionRequest { sequence: 9999, size: 0 }).await,
        Reason::InvalidInput
    );
}

async fn old_checkpoints_verify_after_the_key_is_rotated(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    let (old_key, old, secret) =
        (tenant.keys().await, tenant.checkpoint().await.note, "5a".repeat(32));
    for (list, old_key_still_signs) in
        [(format!("{secret},root"), true), (format!("{secret},{old_key}"), false)]
    {
        world.checkpoint_keys = list;
        world.restart().await;
        let tenant = tenant.through(&world.url);
        tenant.ask("1").await;
        let (export, keys) = (tenant.export(Default::default()).await, tenant.keys().await);
        assert!(verify(&export, &keys, &[&old]).is_ok());
        assert!(verify(&export, keys.lines().next().unwrap(), &[]).is_ok());
        assert_eq!(verify(&export, &old_key, &[&old]).is_ok(), old_key_still_signs);
    }
}

on_both_stores!(
    an_entry_that_is_altered_in_the_database_is_named,
    a_period_verifies_against_checkpoints_before_inside_and_after_it,
    a_receipt_verifies_by_itself_and_names_the_role_at_the_click,
    old_checkpoints_verify_after_the_key_is_rotated,
);

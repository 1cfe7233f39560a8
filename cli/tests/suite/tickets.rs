//! What was approved is what runs, even if the database is written to behind Outlay's back.

use outlay_api::time::{self, HOUR};
use outlay_api::{Reason, State, v1::*};
use outlay_keys::RootKey;
use prost::Message;
use sha2::{Digest, Sha256};

use crate::{tenant::*, world::*};

const TWO_APPROVERS: &str =
    "caps: [{ scope: agent, per: day, limit: 100 USD }, { scope: agent, per: day, limit: 100 EUR }]
review: [{ always: true, by: approver, quorum: 2 }]";
const PREVIEW: &str = "[1]";

/// Alters a stored step. The second argument is the id of a member who has not voted.
type Alteration = fn(&mut Step, &str, &mut Details);

fn of(step: &mut Step) -> &mut Spend {
    step.spend.as_mut().unwrap()
}

const ALTERATIONS: [(&str, Alteration); 16] = [
    ("amount", |step, _, _| of(step).amount = spend("31.00").amount),
    ("currency", |step, _, _| of(step).amount = spend("30.00 EUR").amount),
    ("tool", |step, _, _| of(step).tool = "wire".into()),
    ("payee", |step, _, _| of(step).payee = "Other Shop".into()),
    ("destination", |step, _, _| of(step).destination = "acct_thief".into()),
    ("agent", |step, _, _| of(step).agent = "lark".into()),
    ("reference", |step, _, _| of(step).reference = "INV-2".into()),
    ("expiry", |step, _, _| {
        of(step).expire_time =
            of(step).expire_time.map(|end| time::timestamp(time::micros(end) + HOUR))
    }),
    ("quorum", |step, _, _| of(step).reviews[0].quorum.as_mut().unwrap().size = 1),
    ("who may approve", |step, _, _| step.config_version += 100),
    ("approvals", |step, member, _| {
        of(step).approvals.push(Approval { member_id: member.into(), ..Default::default() })
    }),
    ("grant", |step, _, _| of(step).grant_id = "grt_1".into()),
    ("step", |step, _, _| step.number += 1),
    ("arguments", |_, _, details| details.arguments = r#"["pen,ink"]"#.into()),
    ("preview", |_, _, details| details.preview = "[2]".into()),
    ("memo", |_, _, details| details.memo = "Checked with the bank.".into()),
];

/// Stores a record, as someone who knows the format would: with a digest to match its details.
async fn store(world: &World, record: &Record) {
    let (mut entry, details) =
        (record.entry.clone().unwrap(), record.details.clone().unwrap_or_default().encode_to_vec());
    if !details.is_empty() {
        entry.details_digest = Sha256::digest(&details).to_vec().into();
    }
    let (bytes, details) = (world.blob(&entry.encode_to_vec()), world.blob(&details));
    let update = format!(
        "UPDATE entries SET entry = {bytes}, details = {details} WHERE sequence = {}",
        entry.sequence
    );
    assert_eq!(world.tamper(&update).await, 1);
}

/// Makes each alteration in turn to the spend whose request is `first`, and undoes it after `refused`.
async fn with_each_alteration(
    world: &World,
    tenant: &Tenant,
    first: &Record,
    idle_member: &str,
    refused: impl AsyncFn() -> Reason,
) {
    let last = tenant.ledger().await.pop().unwrap();
    for (field, alter) in ALTERATIONS {
        let (mut altered_first, mut altered_last) = (first.clone(), last.clone());
        let Some(entry::Fact::Step(step)) = &mut altered_last.entry.as_mut().unwrap().fact else {
            panic!("not a step")
        };
        alter(step, idle_member, altered_first.details.as_mut().unwrap());
        if first == &last {
            altered_last.details.clone_from(&altered_first.details);
        }
        for record in [&altered_first, &altered_last] {
            store(world, record).await;
        }
        assert_eq!(refused().await, Reason::BadTicket, "{field}");
        for record in [first, &last] {
            store(world, record).await;
        }
    }
}

async fn each_bound_field_altered_in_the_database_is_refused_and_the_original_works_once(
    world: &mut World,
) {
    let tenant = world.tenant(TWO_APPROVERS).await;
    let tools = vec!["pay".to_owned(), "wire".into()];
    tenant
        .owner
        .ok(UpdateAgentRequest { name: "wren".into(), tools: tools.clone(), ..Default::default() })
        .await;
    let executor = tenant
        .owner
        .with(&tenant.owner.ok(CreateExecutorRequest { name: "both".into(), tools }).await.key);
    tenant.owner.ok(agent("lark")).await;
    tenant
        .owner
        .ok(AddPayeeRequest {
            name: "Other Shop".into(),
            destinations: vec![ACCOUNT.into()],
            ..Default::default()
        })
        .await;
    let ana = tenant.member("ana@example.com", Role::Approver).await;
    let idle = tenant
        .owner
        .ok(AddMemberRequest { email: "bo@example.com".into(), role: Role::Approver.into() })
        .await;
    let idle = idle.member.unwrap().id;

    let request = RequestSpendRequest {
        arguments: r#"["pen","ink"]"#.into(),
        preview: PREVIEW.into(),
        ..spend("30")
    };
    let card = tenant.agent.ok(request).await;
    let first = tenant.ledger().await.pop().unwrap();
    // The clicker is shown the altered card, so only the ticket can tell.
    let click = async || {
        let shown = tenant.get(&card).await;
        ApproveSpendRequest { preview: shown.preview.clone(), ..approve(&shown) }
    };
    let claim =
        async || RedeemSpendRequest { preview: tenant.get(&card).await.preview, ..redeem(&card) };

    for approver in [&ana, &tenant.owner] {
        with_each_alteration(world, &tenant, &first, &idle, async || {
            approver.refused(click().await).await
        })
        .await;
        approver.ok(click().await).await;
    }
    with_each_alteration(world, &tenant, &first, &idle, async || {
        executor.refused(claim().await).await
    })
    .await;
    assert_eq!(executor.ok(claim().await).await.arguments, r#"["pen","ink"]"#);
    assert_eq!(executor.refused(claim().await).await, Reason::WrongState);
    assert_eq!(
        tenant.steps().await,
        [State::Pending, State::Pending, State::Authorized, State::Redeemed]
    );
}

async fn a_ticket_serves_only_its_own_card_and_a_denial_has_none(world: &mut World) {
    let tenant = world.tenant(REVIEW_ABOVE_10).await;
    let (_, second) = (tenant.ask("30").await, tenant.ask("30").await);
    assert_eq!(tenant.ask("101").await.state(), State::Denied);
    assert_eq!(world.tamper("UPDATE entries SET time = time WHERE ticket IS NOT NULL").await, 2);
    for ticket in ["(SELECT ticket FROM entries WHERE sequence = 8)", "NULL"] {
        world.tamper(&format!("UPDATE entries SET ticket = {ticket} WHERE sequence = 9")).await;
        assert_eq!(tenant.owner.refused(approve(&second)).await, Reason::BadTicket);
    }
    assert_eq!(tenant.owner.ok(decline(&second)).await.state(), State::Declined);
}

async fn a_click_approves_only_the_card_that_was_shown(world: &mut World) {
    let tenant = world.tenant(REVIEW_ABOVE_10).await;
    let (shown, other) = (tenant.ask("30").await, tenant.ask("30").await);
    assert_eq!(
        tenant.owner.refused(ApproveSpendRequest { id: other.id.clone(), ..approve(&shown) }).await,
        Reason::CardChanged
    );
    assert_eq!(
        tenant
            .owner
            .refused(ApproveSpendRequest { card_digest: String::new(), ..approve(&shown) })
            .await,
        Reason::InvalidInput
    );
    assert_eq!(tenant.steps().await, [State::Pending; 2]);
}

async fn ticket_keys_rotate_without_voiding_open_cards(world: &mut World) {
    let tenant = world.tenant(REVIEW_ABOVE_10).await;
    let (old, forgotten) = (tenant.ask("11").await, tenant.ask("12").await);
    let key = RootKey::generate().expose_hex();
    world.ticket_keys = format!("{key},root");
    world.restart().await;
    let tenant = tenant.through(&world.url);
    let new = tenant.ask("13").await;
    tenant.owner.ok(approve(&old)).await;

    world.ticket_keys = key;
    world.restart().await;
    let tenant = tenant.through(&world.url);
    tenant.owner.ok(approve(&new)).await;
    tenant.executor.ok(redeem(&old)).await;
    assert_eq!(
        tenant.owner.refused(approve(&forgotten)).await,
        Reason::BadTicket,
        "its key was retired"
    );
}

on_both_stores!(
    each_bound_field_altered_in_the_database_is_refused_and_the_original_works_once,
    a_ticket_serves_only_its_own_card_and_a_denial_has_none,
    a_click_approves_only_the_card_that_was_shown,
    ticket_keys_rotate_without_voiding_open_cards,
);

//! Every method, as every kind of caller, with another workspace's ids. The methods and their fields
//! come from the descriptors, so a new one is called too.

use outlay_api::{PUBLIC_DESCRIPTORS, PUBLIC_METHODS, v1::*};
use prost_reflect::{DescriptorPool, Kind, MessageDescriptor};
use serde_json::{Map, Value, json};

use crate::{protocols::first_line, tenant::*, world::*};

/// It is in every name and text of the other workspace that a request does not itself carry.
const MARK: &str = "classified";
/// Ids that a caller chooses, and that name nothing of anyone else's.
const OWN_IDS: [&str; 6] = [
    "attempt_id",
    "external_id",
    "sponsor_external_id",
    "member_external_id",
    "agent_external_id",
    "passkey_id",
];

struct Foreign {
    ids: Vec<(&'static str, String)>,
    tokens: Vec<String>,
}

fn request(message: &MessageDescriptor, id: &str, token: &str) -> Value {
    let mut fields = Map::new();
    for field in message.fields().filter(|field| field.containing_oneof().is_none()) {
        let value = match (field.kind(), field.name()) {
            (Kind::String, name) if name.ends_with("_token") => json!(token),
            (Kind::String, name) if OWN_IDS.contains(&name) => json!("0123456789abcdef"),
            (Kind::String, name)
                if name == "id" || name.ends_with("_id") || name.ends_with("_ids") =>
            {
                json!(id)
            }
            (Kind::String, "symptom" | "idempotency_key" | "amount") => json!("1"),
            (Kind::Message(inner), "filter" | "credit" | "charge") => request(&inner, id, token),
            _ => continue,
        };
        fields
            .insert(field.json_name().into(), if field.is_list() { json!([value]) } else { value });
    }
    fields.into()
}

async fn foreign(theirs: &Tenant) -> Foreign {
    let memo = |request| RequestSpendRequest { memo: MARK.into(), ..request };
    theirs.owner.create_agent(agent(MARK)).await;
    theirs.member(&format!("{MARK}@example.com"), Role::Admin).await;
    let (card, held, redeemed) = (
        theirs.agent.ok(memo(spend("30"))).await,
        theirs.agent.ok(memo(spend("1"))).await,
        theirs.agent.ok(memo(spend("2"))).await,
    );
    theirs
        .executor
        .ok(RedeemSpendRequest { attempt_id: "0123456789abcdef".into(), ..redeem(&redeemed) })
        .await;
    let webhook = theirs
        .owner
        .ok(CreateWebhookRequest {
            url: format!("http://127.0.0.1:1/{MARK}"),
            events: vec!["cap.alert".into()],
            ..Default::default()
        })
        .await;
    let expire_time = Some(outlay_api::time::timestamp(micros("2028-01-11T00:00:00Z")));
    let grant = theirs
        .owner
        .ok(CreateGrantRequest {
            payee: SHOP.into(),
            limit: spend("5").amount,
            expire_time,
            ..Default::default()
        })
        .await;
    let ids = vec![
        ("ws_", theirs.id.clone()),
        ("spd_", card.id),
        ("spd_", held.id),
        ("spd_", redeemed.id),
        ("whk_", webhook.webhook.unwrap().id),
        ("grt_", grant.id),
        ("ses_", theirs.owner.ok(GetViewerRequest {}).await.session_id),
    ];
    let entries = theirs
        .owner
        .ok(ListEntriesRequest { page_size: 7, ..Default::default() })
        .await
        .next_page_token;
    Foreign {
        ids,
        tokens: vec![
            String::new(),
            entries,
            theirs
                .owner
                .ok(ListAgentsRequest { page_size: 1, ..Default::default() })
                .await
                .next_page_token,
        ],
    }
}

#[tokio::test]
async fn anothers_id_gets_the_answer_of_one_that_does_not_exist() {
    let mut world = World::start(Stores::Sqlite).await;
    world.allow_loopback_egress().await;
    let (ours, theirs) = (world.tenant(REVIEW_ABOVE_10).await, world.tenant(REVIEW_ABOVE_10).await);
    let Foreign { ids, tokens } = foreign(&theirs).await;
    let before = theirs.checkpoint().await;
    let mut callers = vec![
        String::new(),
        ours.agent.credential.clone(),
        ours.executor.credential.clone(),
        ours.owner.credential.clone(),
    ];
    for role in [Role::Admin, Role::Approver, Role::Member, Role::Auditor] {
        callers.push(ours.member(&format!("{role:?}@example.com"), role).await.credential);
    }
    callers.push(
        ours.owner
            .ok(AddMemberRequest { email: "new@example.com".into(), role: Role::Owner.into() })
            .await
            .invite,
    );

    let (pool, mut compared) = (DescriptorPool::decode(PUBLIC_DESCRIPTORS).unwrap(), 0);
    for method in PUBLIC_METHODS {
        let (service, name) = method.names();
        let input = pool
            .get_service_by_name(service)
            .unwrap()
            .methods()
            .find(|method| method.name() == name)
            .unwrap()
            .input();
        let mut cases: Vec<_> = ids
            .iter()
            .map(|(prefix, id)| (*prefix, id.as_str(), ""))
            .chain(tokens.iter().map(|token| ("", "", token.as_str())))
            .collect();
        cases.dedup_by_key(|&mut (_, id, token)| request(&input, id, token));
        for (prefix, id, token) in cases {
            let absent = format!("{prefix}{}", "7".repeat(id.len() - prefix.len()));
            // With no id, this would end the caller's own session.
            for caller in callers.iter().filter(|_| !(id.is_empty() && name == "EndSession")) {
                let (status, body) = first_line(
                    &world.url,
                    method.path,
                    caller,
                    &request(&input, id, token).to_string(),
                )
                .await;
                assert!(status < 500 && !body.contains(MARK), "{name} with {id}{token}: {body}");
                if request(&input, id, token) != request(&input, &absent, token) {
                    let (expected, like) = first_line(
                        &world.url,
                        method.path,
                        caller,
                        &request(&input, &absent, token).to_string(),
                    )
                    .await;
                    assert_eq!(status, expected, "{name} with {id}: {body}");
                    assert!(
                        status == 200 || body.replace(id, &absent) == like,
                        "{name}: {body}, not {like}"
                    );
                    compared += 1;
                }
            }
            ours.owner.ok(UnfreezeWorkspaceRequest {}).await;
        }
    }
    assert!(compared > 2000, "{compared}");
    assert_eq!(theirs.checkpoint().await, before);
}

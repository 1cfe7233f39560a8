//! Tokens prove who, and never what role.

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use jsonwebtoken::{Algorithm, EncodingKey, Header, jwk::Jwk};
use outlay::server::GatewayOptions;
use outlay_api::time::{MINUTE, SECOND};
use outlay_api::{Reason, v1::*};
use outlay_client::Client;
use outlay_runtime::Clock;
use outlay_testbed::Wiring;
use serde_json::{Value, json};

use crate::{tenant::*, world::*};

use crate::stand_in::StandIn;

const ISSUER: &str = "https://login.example";
const ANA: &str = "ana@example.com";

struct SigningKey(&'static str, EncodingKey);

impl SigningKey {
    fn new(id: &'static str) -> Self {
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
        Self(id, EncodingKey::from_ec_der(pair.to_pkcs8v1().unwrap().as_ref()))
    }

    fn sign(&self, claims: &Value) -> String {
        let header = Header { kid: Some(self.0.into()), ..Header::new(Algorithm::ES256) };
        jsonwebtoken::encode(&header, claims, &self.1).unwrap()
    }
}

fn publish(endpoint: &StandIn, keys: &[&SigningKey]) {
    let mut published = vec![json!({ "kty": "a kind from the future" })];
    for SigningKey(id, key) in keys {
        published.push_mut(json!(Jwk::from_encoding_key(key, Algorithm::ES256).unwrap()))["kid"] =
            json!(id);
    }
    endpoint.answer("200 OK", &json!({ "keys": published }).to_string());
}

/// Valid claims, with `changes` made. A null removes a claim.
fn claims(clock: &Clock, tenant: &Tenant, changes: Value) -> Value {
    let mut claims = json!({
        "iss": ISSUER, "aud": "outlay-api", "exp": format!("{}.5", clock.now() / SECOND + 3600).parse::<Value>().unwrap(),
        "email": ANA, "email_verified": true, "outlay_workspace": tenant.id, "role": "owner",
    });
    let fields = claims.as_object_mut().unwrap();
    fields.extend(changes.as_object().cloned().unwrap());
    fields.retain(|_, value| !value.is_null());
    claims
}

async fn with_issuer(world: &mut World) -> (Tenant, StandIn) {
    let endpoint = StandIn::start().await;
    let [jwt_issuer, jwt_audience, jwks_url] =
        [ISSUER, "outlay-api", &endpoint.url].map(|text| Some(text.into()));
    world.gateway = GatewayOptions { jwt_issuer, jwt_audience, jwks_url, executor_url: None };
    world.restart().await;
    let tenant = world.tenant(DAY_100).await;
    tenant.owner.ok(AddMemberRequest { email: ANA.into(), role: Role::Admin.into() }).await;
    (tenant, endpoint)
}

#[tokio::test]
async fn well_signed_tokens_with_a_bad_claim_are_refused_by_every_replica() {
    let (endpoint, key, clock) = (StandIn::start().await, SigningKey::new("1"), Clock::default());
    publish(&endpoint, &[&key]);
    let environment = [
        ("OUTLAY_JWT_ISSUER", ISSUER),
        ("OUTLAY_JWT_AUDIENCE", "outlay-api"),
        ("OUTLAY_JWKS_URL", &endpoint.url),
    ];
    let processes = Processes::start(2, Wiring::Apart, &environment).await;
    let tenants = processes.tenants("caps: [{ scope: agent, per: total, limit: 100 USD }]\nreview: [{ always: true, by: approver }]").await;
    tenants[0].owner.ok(AddMemberRequest { email: ANA.into(), role: Role::Approver.into() }).await;
    let (card, now) = (tenants[0].ask("30").await, clock.now() / SECOND);
    let valid = claims(&clock, &tenants[0], json!({}));

    let mut tokens: Vec<_> = [
        json!({ "nbf": now + 86_400 }),
        json!({ "exp": now - 1 }),
        json!({ "exp": null }),
        json!({ "aud": null }),
        json!({ "aud": "another" }),
        json!({ "iss": null }),
        json!({ "iss": "https://another.example" }),
        json!({ "email_verified": false }),
        json!({ "email_verified": null }),
        json!({ "email": "stranger@example.com" }),
        json!({ "outlay_workspace": "ws_0000000000000001" }),
    ]
    .map(|changes| key.sign(&claims(&clock, &tenants[0], changes)))
    .into();
    tokens.push(SigningKey::new("1").sign(&valid));
    tokens.push(
        jsonwebtoken::encode(
            &Header::default(),
            &valid,
            &EncodingKey::from_secret(&[0; 32]).unwrap(),
        )
        .unwrap(),
    );
    tokens.push(format!("eyJhbGciOiJub25lIn0.{}.", key.sign(&valid).split('.').nth(1).unwrap()));
    for (index, token) in tokens.iter().enumerate() {
        for tenant in &tenants {
            assert_eq!(
                tenant.owner.with(token).refused(approve(&card)).await,
                Reason::BadCredential,
                "token {index}"
            );
        }
    }

    let ana = tenants[1].owner.with(&key.sign(&valid));
    assert_eq!(ana.refused(agent("lark")).await, Reason::NotAllowed, "a claim gives no role");
    assert_eq!(ana.ok(approve(&card)).await.approvals[0].role(), Role::Approver);
    assert_eq!(tenants[0].ledger().await.pop().unwrap().actor, format!("{ANA} through {ISSUER}"));
}

async fn an_issuers_keys_rotate_with_no_restart(world: &mut World) {
    let (tenant, endpoint) = with_issuer(world).await;
    let (old, new) = (SigningKey::new("old"), SigningKey::new("new"));
    let reason = async |key: &SigningKey| {
        let caller = tenant.owner.with(&key.sign(&claims(&world.clock, &tenant, json!({}))));
        caller.call(GetPolicyRequest::default()).await.err().map(|refusal| refusal.reason())
    };
    publish(&endpoint, &[&old]);
    for _ in 0..5 {
        assert_eq!([reason(&old).await, reason(&new).await], [None, Some(Reason::BadCredential)]);
    }
    assert_eq!(endpoint.received().len(), 1, "unknown keys do not flood the issuer");

    publish(&endpoint, &[&old, &new]);
    world.pass(5 * SECOND);
    assert_eq!([reason(&old).await, reason(&new).await], [None, None]);
    publish(&endpoint, &[&new]);
    world.pass(5 * MINUTE);
    assert_eq!([reason(&old).await, reason(&new).await], [Some(Reason::BadCredential), None]);
    endpoint.answer("503 Down", "");
    world.pass(5 * MINUTE);
    assert_eq!([reason(&new).await, reason(&new).await], [Some(Reason::Unavailable); 2]);
}

async fn an_outside_token_opens_only_a_workspace_that_has_its_address(world: &mut World) {
    let ((tenant, endpoint), key) = (with_issuer(world).await, SigningKey::new("1"));
    publish(&endpoint, &[&key]);
    let other = world.tenant(DAY_100).await;
    let opens = async |changes, workspace: &Tenant| {
        let client =
            Client::new(&world.url, &key.sign(&claims(&world.clock, &tenant, changes))).unwrap();
        client
            .in_workspace(workspace.id.parse().unwrap())
            .call(GetPolicyRequest::default())
            .await
            .is_ok()
    };
    assert!(opens(json!({ "outlay_workspace": null }), &tenant).await);
    assert!(!opens(json!({ "outlay_workspace": null }), &other).await);
    assert!(opens(json!({ "outlay_workspace": null, "email": OWNER }), &other).await);
    assert!(!opens(json!({ "email": OWNER }), &other).await, "the claim confines it");
}

async fn a_minted_agent_token_is_that_agent_and_no_more(world: &mut World) {
    let tenant = world.tenant(REVIEW_ABOVE_10).await;
    let minted =
        tenant.mint(world, MintTokenRequest { agent: "wren".into(), ..Default::default() }).await;
    let card = minted.ok(spend("30")).await;
    assert_eq!(tenant.ledger().await.pop().unwrap().actor, "agent wren through the operator");
    assert_eq!(minted.refused(approve(&card)).await, Reason::NotAllowed);
    tenant.owner.ok(BlockAgentRequest { name: "wren".into() }).await;
    assert_eq!(minted.refused(spend("1")).await, Reason::AgentBlocked);
    tenant.owner.ok(UnblockAgentRequest { name: "wren".into() }).await;
    tenant.owner.ok(RotateAgentKeyRequest { name: "wren".into() }).await;
    assert_eq!(minted.refused(spend("1")).await, Reason::BadCredential);
}

on_both_stores!(
    an_issuers_keys_rotate_with_no_restart,
    an_outside_token_opens_only_a_workspace_that_has_its_address,
    a_minted_agent_token_is_that_agent_and_no_more,
);

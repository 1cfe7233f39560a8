//! Sessions, codes, cookies and passkeys. The browser's side of them is tested with the console.

use aws_lc_rs::{
    encoding::AsDer,
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair},
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use outlay_api::{
    Reason, State,
    time::{DAY, MINUTE},
    v1::*,
};
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{protocols::http, tenant::*, world::*};

const ORIGIN: &str = "https://outlay.example";
const VERIFIED: u8 = 0b101;

struct Authenticator(String, EcdsaKeyPair);

impl Authenticator {
    fn new(id: &str) -> Self {
        Self(id.into(), EcdsaKeyPair::generate(&ECDSA_P256_SHA256_ASN1_SIGNING).unwrap())
    }

    fn add(&self, signature: Option<PasskeySignature>) -> AddPasskeyRequest {
        let public_key = self.1.public_key().as_der().unwrap().as_ref().to_vec().into();
        AddPasskeyRequest {
            passkey: Some(Passkey {
                id: self.0.clone(),
                origin: ORIGIN.into(),
                public_key,
                algorithm: -7,
                ..Default::default()
            }),
            signature,
        }
    }

    fn sign(&self, challenge: &str) -> Option<PasskeySignature> {
        self.sign_at(ORIGIN, VERIFIED, challenge)
    }

    fn sign_at(&self, origin: &str, flags: u8, challenge: &str) -> Option<PasskeySignature> {
        let client_data = json!({ "type": "webauthn.get", "challenge": URL_SAFE_NO_PAD.encode(challenge), "origin": origin }).to_string();
        let data = [&Sha256::digest("outlay.example")[..], &[flags, 0, 0, 0, 0]].concat();
        let signature = self
            .1
            .sign(&SystemRandom::new(), &[&data[..], &Sha256::digest(&client_data)].concat())
            .unwrap();
        Some(PasskeySignature {
            passkey_id: self.0.clone(),
            client_data: client_data.into(),
            authenticator_data: data.into(),
            signature: signature.as_ref().to_vec().into(),
        })
    }
}

async fn a_rule_can_demand_a_passkey_over_the_cards_digest(world: &mut World) {
    let tenant = world
        .tenant(&format!("{DAY_100}\nreview: [{{ above: 10 USD, by: approver, passkey: true }}]"))
        .await;
    let (ana, own, others) = (
        tenant.member("ana@example.com", Role::Approver).await,
        Authenticator::new("own"),
        Authenticator::new("others"),
    );
    tenant.owner.ok(own.add(None)).await;
    ana.ok(others.add(None)).await;
    let (card, another) = (tenant.ask("30").await, tenant.ask("31").await);
    let challenge = |card: &Spend| format!("approve {}", approve(card).card_digest);
    for signature in [
        None,
        own.sign(&challenge(&another)),
        others.sign(&challenge(&card)),
        own.sign_at("https://outlay.example.net", VERIFIED, &challenge(&card)),
        own.sign_at(ORIGIN, 1, &challenge(&card)),
        Authenticator::new("own").sign(&challenge(&card)),
    ] {
        assert_eq!(
            tenant.owner.refused(ApproveSpendRequest { signature, ..approve(&card) }).await,
            Reason::PasskeyRequired
        );
    }
    assert_eq!(
        tenant
            .owner
            .ok(ApproveSpendRequest { signature: own.sign(&challenge(&card)), ..approve(&card) })
            .await
            .state(),
        State::Authorized
    );
    tenant.executor.ok(redeem(&card)).await;
    assert!(
        tenant
            .ledger()
            .await
            .pop()
            .unwrap()
            .summary
            .ends_with("owner@example.com (owner, with a passkey)")
    );
    tenant.verify().await;

    // A stolen session can bring in no passkey of its own, nor clear the way for one.
    let thiefs = Authenticator::new("thiefs");
    assert_eq!(
        tenant.owner.refused(thiefs.add(thiefs.sign("add passkey thiefs"))).await,
        Reason::PasskeyRequired
    );
    assert_eq!(
        tenant.owner.refused(RemovePasskeyRequest { id: "own".into(), signature: None }).await,
        Reason::PasskeyRequired
    );
    assert_eq!(
        ana.refused(RemovePasskeyRequest { id: "own".into(), signature: None }).await,
        Reason::NotAllowed
    );
    tenant.owner.ok(Authenticator::new("phone").add(own.sign("add passkey phone"))).await;
}

async fn a_passkey_signs_in_once_for_each_challenge_while_it_is_a_members(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    let (ana, passkey, stranger) = (
        tenant.member("ana@example.com", Role::Admin).await,
        Authenticator::new("key"),
        tenant.owner.with(""),
    );
    ana.ok(passkey.add(None)).await;
    let user_handle = ana.ok(GetViewerRequest {}).await.user_handle;
    let signed = async || {
        let challenge = stranger.ok(GetSignInOptionsRequest {}).await.challenge;
        SignInWithPasskeyRequest {
            signature: passkey.sign(&challenge),
            challenge,
            user_handle: user_handle.clone(),
        }
    };
    let (first, late) = (signed().await, signed().await);
    let browser = stranger.with(&stranger.ok(first.clone()).await.token);
    browser.ok(EndSessionRequest::default()).await;
    assert_eq!(
        (browser.refused(GetViewerRequest {}).await, stranger.refused(first).await),
        (Reason::BadCredential, Reason::BadCredential)
    );
    world.pass(5 * MINUTE);
    assert_eq!(stranger.refused(late).await, Reason::BadCredential);

    stranger.ok(signed().await).await;
    let sessions =
        tenant.owner.ok(ListSessionsRequest { email: "ana@example.com".into() }).await.sessions;
    assert_eq!(
        sessions.iter().map(SignIn::method).collect::<Vec<_>>(),
        [sign_in::Method::Passkey, sign_in::Method::Invite]
    );
    assert_eq!(
        ana.refused(EndSessionRequest {
            id: tenant.owner.ok(GetViewerRequest {}).await.session_id
        })
        .await,
        Reason::NotFound
    );
    tenant.owner.ok(EndSessionRequest { id: sessions[1].id.clone() }).await;
    assert_eq!(ana.refused(GetViewerRequest {}).await, Reason::BadCredential);
    tenant.owner.ok(RemoveMemberRequest { email: "ana@example.com".into() }).await;
    tenant.member("ana@example.com", Role::Admin).await;
    assert_eq!(stranger.refused(signed().await).await, Reason::BadCredential);
}

async fn a_code_works_once_with_its_secret_and_a_short_token_makes_none(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    let stranger = tenant.owner.with("");
    let code = async |challenge: String| {
        tenant.owner.ok(CreateSignInCodeRequest { challenge, ..Default::default() }).await.code
    };
    let for_terminal = SignInWithCodeRequest {
        code: code(hex::encode(Sha256::digest("secret"))).await,
        secret: "secret".into(),
    };
    assert_eq!(
        stranger
            .refused(SignInWithCodeRequest { secret: "guess".into(), ..for_terminal.clone() })
            .await,
        Reason::BadCredential
    );
    let terminal = stranger.with(&stranger.ok(for_terminal.clone()).await.token);
    assert_eq!(stranger.refused(for_terminal).await, Reason::BadCredential);
    let browser = stranger.with(
        &stranger
            .ok(SignInWithCodeRequest { code: code(String::new()).await, ..Default::default() })
            .await
            .token,
    );

    let minted =
        tenant.mint(world, MintTokenRequest { email: OWNER.into(), ..Default::default() }).await;
    assert_eq!(minted.refused(CreateSignInCodeRequest::default()).await, Reason::NotAllowed);
    assert_eq!(minted.refused(Authenticator::new("key").add(None)).await, Reason::NotAllowed);
    let orphan = SignInWithCodeRequest { code: code(String::new()).await, ..Default::default() };
    tenant.owner.ok(EndSessionRequest::default()).await;
    assert_eq!(stranger.refused(orphan).await, Reason::BadCredential);
    world.pass(7 * DAY);
    assert_eq!(browser.refused(GetViewerRequest {}).await, Reason::BadCredential);
    terminal.ok(GetViewerRequest {}).await;
}

#[tokio::test]
async fn a_browsers_token_is_in_a_cookie_that_no_other_site_can_use() {
    let world = World::start(Stores::Sqlite).await;
    let invite = world
        .operator()
        .ok(CreateWorkspaceRequest { name: "Test".into(), owner: OWNER.into() })
        .await
        .invite;
    let (json, console) = (
        format!("content-type: application/json\r\norigin: {ORIGIN}\r\n"),
        "outlay-console: 1\r\n",
    );
    let mut stream = tokio::net::TcpStream::connect(&world.url["http://".len()..]).await.unwrap();
    let login = format!(
        "POST /outlay.v1.SessionService/Login HTTP/1.0\r\n{json}{console}authorization: Bearer {invite}\r\ncontent-length: 2\r\n\r\n{{}}"
    );
    stream.write_all(login.as_bytes()).await.unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).await.unwrap();
    let (cookie, attributes) = response
        .lines()
        .find_map(|line| line.strip_prefix("set-cookie: "))
        .unwrap()
        .split_once(';')
        .unwrap();
    assert!(
        attributes.ends_with("HttpOnly; SameSite=Strict; Secure")
            && !response.contains("\"token\"")
    );

    let call = async |line: &str, headers: &str| {
        http(
            &world.url,
            &format!("{line} /outlay.v1.SessionService/GetViewer"),
            &format!("{headers}cookie: a=b; {cookie}\r\n"),
            "{}",
        )
        .await
        .0
    };
    assert_eq!(call("POST", &format!("{json}{console}")).await, 200);
    assert_eq!(
        [
            call("POST", &json).await,
            call("GET", &format!("{json}{console}")).await,
            call("OPTIONS", &json).await
        ],
        [401, 405, 405]
    );
}

async fn a_draft_is_checked_and_backtested_without_being_applied(world: &mut World) {
    let tenant = world.tenant(REVIEW_ABOVE_10).await;
    let lark = tenant.owner.create_agent(agent("lark")).await;
    for _ in 0..3 {
        lark.ok(self_paid("9")).await;
    }
    let source = REVIEW_ABOVE_10.replace("100", "20").replace("10 USD", "11 USD");
    let checked = tenant.owner.ok(CheckPolicyRequest { source: source.clone() }).await;
    assert!(checked.diff.contains("+review: [{ above: 11 USD }]") && checked.loosens.len() == 1);
    assert_eq!(
        tenant.owner.ok(CheckPolicyRequest { source: checked.document }).await.policy,
        checked.policy
    );
    let tested = tenant
        .owner
        .stream(BacktestPolicyRequest { source, ..Default::default() })
        .await
        .unwrap()
        .next()
        .await
        .unwrap()
        .unwrap();
    assert_eq!(
        (tested.done, tested.requests, tested.differences.len(), &*tested.changes[0].sums[0]),
        (tested.total, 3, 1, "9.00 USD")
    );
    let fullest = tenant
        .owner
        .ok(ListUsageRequest { fullest_first: true, page_size: 1, ..Default::default() })
        .await
        .usage;
    assert_eq!(
        fullest.iter().map(|cap| (&*cap.name, &*cap.left)).collect::<Vec<_>>(),
        [("lark", "73.00")]
    );

    tenant
        .owner
        .ok(SetPayeeRequest {
            name: SHOP.into(),
            destinations: vec!["acct_new".into()],
            ..Default::default()
        })
        .await;
    for (destination, others) in [("acct_new", ACCOUNT), ("acct_other", "acct_new")] {
        assert_eq!(
            tenant.agent.ok(spend_at(destination, "1")).await.card.unwrap().other_destinations,
            [others]
        );
    }
}

on_both_stores!(
    a_rule_can_demand_a_passkey_over_the_cards_digest,
    a_passkey_signs_in_once_for_each_challenge_while_it_is_a_members,
    a_code_works_once_with_its_secret_and_a_short_token_makes_none,
    a_draft_is_checked_and_backtested_without_being_applied,
);

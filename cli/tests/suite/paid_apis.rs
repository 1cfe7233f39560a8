//! The HTTP rail.

use std::process::Command;

use futures_util::future::join_all;
use outlay_api::{State, v1::*};
use serde_json::json;

use crate::{
    executor::{Answer, Executor, SECRET, send},
    shell::{Shell, ran, up},
    stand_in::StandIn,
    tenant::*,
    world::{Stores, World, binary, eventually},
};

on_both_stores!(
    an_agent_with_no_credential_completes_a_paid_call_once,
    a_call_waits_for_its_approval_and_a_denied_one_is_never_made,
    replicas_pay_each_requested_spend_once_and_only_as_the_file_allows,
);

/// A workspace whose tool `pay` is a paid API.
pub struct Paid {
    pub tenant: Tenant,
    pub api: StandIn,
    pub config: String,
}

impl Paid {
    pub async fn set_up(world: &World, policy: &str, price: &str) -> Self {
        let (tenant, api) = (world.tenant(policy).await, StandIn::start().await);
        let destinations = vec![api.origin().into()];
        tenant
            .owner
            .ok(AddPayeeRequest { name: "Search".into(), destinations, ..Default::default() })
            .await;
        api.answer("200 OK", "found");
        let config = format!(
            "http:\n  pay: {{ origin: '{}', payee: Search, methods: [get, POST], paths: [/search, /pages/*], secret: {{ env: SECRET }}, {price} }}",
            api.origin()
        );
        Self { tenant, api, config }
    }

    pub async fn executor(&self, gateway: &str) -> Executor {
        Executor::start(gateway, &self.tenant, &self.config).await
    }

    pub async fn try_call(&self, executor: &str, call: &str, key: &str) -> Option<Answer> {
        let (method, path) = call.split_once(' ').unwrap();
        let bearer = format!("Bearer {}", self.tenant.agent.credential);
        let headers = [
            ("authorization", &*bearer),
            ("idempotency-key", key),
            ("content-type", "application/json"),
            ("x-forwarded-host", "elsewhere"),
        ];
        send(method, &format!("{executor}/tools/pay{path}"), &headers, r#"{"q":  1.0}"#).await
    }

    pub async fn call(&self, executor: &Executor, call: &str, key: &str) -> Answer {
        self.try_call(&executor.process.url, call, key).await.unwrap()
    }

    async fn spend(&self, answer: &Answer) -> Spend {
        self.tenant.owner.ok(GetSpendRequest { id: answer.header("outlay-spend").into() }).await
    }
}

async fn an_agent_with_no_credential_completes_a_paid_call_once(world: &mut World) {
    let paid = Paid::set_up(world, DAY_100, "price: 2 USD").await;
    let executor = paid.executor(&world.url).await;
    let echo =
        format!("201 Created\r\ncontent-type: text/plain; k={SECRET}\r\nset-cookie: session=1");
    paid.api.answer(&echo, &format!("You sent {SECRET}."));
    let answers =
        join_all((0..8).map(|_| paid.call(&executor, "POST /search?page=2", "one"))).await;
    let [answer] = &answers
        .iter()
        .filter(|answer| answer.header("outlay-source") == "api")
        .collect::<Vec<_>>()[..]
    else {
        panic!("{answers:?}")
    };
    assert_eq!(
        (answer.status, &*answer.body, answer.header("set-cookie")),
        (201, "You sent [redacted].", "")
    );
    assert_eq!(count(answers.iter().map(|answer| answer.status), 409), 7, "{answers:?}");

    let [sent] = &paid.api.received()[..] else { panic!("not one call") };
    assert_eq!((&*sent.call, &*sent.body), ("POST /search?page=2", r#"{"q":  1.0}"#));
    assert_eq!(sent.headers["authorization"], format!("Bearer {SECRET}"));
    assert_eq!(sent.headers["idempotency-key"], answer.header("outlay-spend"));
    assert!(!sent.headers.contains_key("x-forwarded-host"));
    assert_eq!(paid.tenant.usage().await, ["2.00", "0.00", "98.00"]);
    assert!(!format!("{:?}", paid.tenant.ledger().await).contains(SECRET));
    assert!(executor.log().contains("TRACE"), "so that its search for the secret means something");
}

async fn a_call_waits_for_its_approval_and_a_denied_one_is_never_made(world: &mut World) {
    let paid = Paid::set_up(world, REVIEW_ABOVE_10, "price: 60 USD").await;
    let executor = paid.executor(&world.url).await;
    let pending = paid.call(&executor, "GET /search", "one").await;
    assert_eq!((pending.status, &pending.json()["state"]), (402, &json!("PENDING")));
    paid.tenant.owner.ok(approve(&paid.spend(&pending).await)).await;
    // Once this later spend is failed, the executor has passed over the approved one.
    let later = paid.tenant.ask("1").await;
    eventually(async || (paid.tenant.get(&later).await.state() == State::Failed).then_some(()))
        .await;
    assert_eq!(
        paid.call(&executor, "GET /search?other", "one").await.json()["reason"],
        "IDEMPOTENCY_CONFLICT"
    );
    assert_eq!(paid.api.received().len(), 0);
    assert_eq!(paid.call(&executor, "GET /search", "one").await.body, "found");
    let denied = paid.call(&executor, "GET /search", "two").await;
    assert_eq!(
        (denied.status, &denied.json()["reason"], paid.api.received().len()),
        (403, &json!("OVER_CAP"), 1)
    );
}

async fn replicas_pay_each_requested_spend_once_and_only_as_the_file_allows(world: &mut World) {
    let paid = Paid::set_up(world, DAY_100, "price: 1 USD").await;
    let ask = |amount, arguments: serde_json::Value| RequestSpendRequest {
        payee: "Search".into(),
        arguments: arguments.to_string(),
        ..spend(amount)
    };
    let get = |path| json!({ "method": "GET", "path": path });
    let mut asks = vec![
        ask("0.01", get("/search")),
        RequestSpendRequest { payee: SHOP.into(), ..ask("1", get("/search")) },
        ask("1", json!({ "method": "DELETE", "path": "/search" })),
        ask("1", json!({ "method": "GET", "path": "/search", "headers": { "host": "other" } })),
        ask("1", json!({ "method": "GET", "path": "/search", "contentType": "a\r\nhost: other" })),
    ];
    let paths = [
        "/admin",
        "/searches",
        "@localhost/search",
        "/pages/../admin",
        "/pages/%2E%2e/admin",
        "/pages/..%2fadmin",
        "/pages/..;/admin",
        "/pages/..\\admin",
        "/pages/.\t./admin",
        "/pages/a#b",
    ];
    asks.extend(paths.map(|path| ask("1", get(path))));
    let bad = asks.len();
    asks.extend((0..20).map(|_| ask("1", get("/pages/7?x=../y"))));

    // Some are waiting when the executors start, and the rest come later.
    let later = asks.split_off(bad + 10);
    let mut spends = join_all(asks.into_iter().map(|ask| paid.tenant.agent.ok(ask))).await;
    let _replicas = join_all([paid.executor(&world.url), paid.executor(&world.url)]).await;
    spends.extend(join_all(later.into_iter().map(|ask| paid.tenant.agent.ok(ask))).await);
    for (index, spend) in spends.iter().enumerate() {
        let ended = eventually(async || {
            Some(paid.tenant.get(spend).await.state())
                .filter(|state| matches!(state, State::Settled | State::Failed))
        })
        .await;
        assert_eq!(
            ended,
            if index < bad { State::Failed } else { State::Settled },
            "{}",
            spend.arguments
        );
    }
    assert_eq!(
        paid.api.received().iter().map(|sent| &*sent.call).collect::<Vec<_>>(),
        ["GET /pages/7?x=../y"; 20]
    );
}

#[tokio::test]
async fn a_hold_is_freed_only_when_it_is_certain_that_no_money_moved() {
    let world = World::start(Stores::Sqlite).await;
    let paid =
        Paid::set_up(&world, DAY_100, "ceiling: 1 USD, cost_pointer: /usage/cost, timeout: 1s")
            .await;
    let (executor, elsewhere) = (paid.executor(&world.url).await, StandIn::start().await);
    let redirect = format!("307 Moved\r\nlocation: {}", elsewhere.url);
    let cases = [
        ("200 OK", "0.25", 200, State::Settled, "0.25"),
        ("200 OK", "1.5e-7", 200, State::Settled, "0.000001"),
        ("200 OK", r#""0.1000001""#, 200, State::Settled, "0.100001"),
        ("200 OK", "-1", 200, State::Settled, "1.00"),
        ("200 OK\r\ncontent-encoding: gzip", "0.25", 502, State::Settled, "1.00"),
        ("404 No", "null", 404, State::Settled, "1.00"),
        (&redirect, "null", 307, State::Settled, "1.00"),
        ("429 Slow", "null", 429, State::Failed, ""),
        ("429 Slow", "0.5", 429, State::Settled, "0.50"),
        ("500 Oops", "null", 500, State::Redeemed, ""),
        ("", "", 504, State::Redeemed, ""),
        ("200 OK", "1.5", 200, State::Settled, "1.50"),
    ];
    for (index, (line, cost, status, state, settled)) in cases.into_iter().enumerate() {
        match line {
            "" => paid.api.hang(),
            line => paid.api.answer(line, &format!(r#"{{"usage": {{"cost": {cost}}}}}"#)),
        }
        let answer = paid.call(&executor, "GET /search", &index.to_string()).await;
        let spend = paid.spend(&answer).await;
        assert_eq!(
            (answer.status, spend.state(), &*spend.settled_amount.unwrap_or_default().value),
            (status, state, settled),
            "{line} {cost}"
        );
        assert_eq!((answer.header("location"), paid.api.received().len()), ("", index + 1));
    }
    assert_eq!(elsewhere.received().len(), 0);
    assert_eq!(
        paid.call(&executor, "GET /search", "after the overage").await.json()["reason"],
        "AGENT_BLOCKED"
    );
}

#[tokio::test]
async fn a_cost_may_be_in_a_header_and_a_call_that_cannot_connect_is_failed() {
    let world = World::start(Stores::Sqlite).await;
    let mut paid = Paid::set_up(
        &world,
        DAY_100,
        "ceiling: 1 USD, cost_header: X-Cost, header: 'x-key: {secret}', other_headers: ['v: 2']",
    )
    .await;
    paid.api.answer("200 OK\r\nx-cost: 0.3", "");
    paid.call(&paid.executor(&world.url).await, "GET /search", "one").await;
    let headers = &paid.api.received()[0].headers;
    assert_eq!(
        (&*headers["x-key"], &*headers["v"], headers.get("authorization")),
        (SECRET, "2", None)
    );

    let unlistening = tokio::net::TcpSocket::new_v4().unwrap();
    unlistening.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let closed = format!("http://{}", unlistening.local_addr().unwrap());
    paid.tenant
        .owner
        .ok(AddPayeeRequest {
            name: "Gone".into(),
            destinations: vec![closed.clone()],
            ..Default::default()
        })
        .await;
    paid.config = paid.config.replace(paid.api.origin(), &closed).replace("Search", "Gone");
    let answer = paid.call(&paid.executor(&world.url).await, "GET /search", "two").await;
    assert_eq!((answer.status, answer.header("outlay-state")), (502, "FAILED"));
    assert_eq!(paid.tenant.usage().await, ["0.30", "0.00", "99.70"]);
}

#[tokio::test]
async fn another_workspaces_agent_cannot_spend_the_credential() {
    let world = World::start(Stores::Sqlite).await;
    let mut paid = Paid::set_up(&world, DAY_100, "price: 1 USD").await;
    let executor = paid.executor(&world.url).await;
    paid.tenant = world.tenant(DAY_100).await;
    let destinations = vec![paid.api.origin().into()];
    paid.tenant
        .owner
        .ok(AddPayeeRequest { name: "Search".into(), destinations, ..Default::default() })
        .await;
    assert_eq!(paid.call(&executor, "GET /search", "one").await.status, 404);
    assert_eq!(paid.api.received().len(), 0);
}

#[tokio::test]
async fn a_bad_file_is_refused_with_its_cause_and_never_with_a_secret() {
    let world = World::start(Stores::Sqlite).await;
    let paid = Paid::set_up(&world, DAY_100, "price: 1 USD").await;
    for (good, bad, cause) in [
        ("{ env: SECRET }", SECRET, "write where the secret is"),
        ("env: SECRET", &*format!("env: {SECRET}"), "variable is not set"),
        ("price", "ceiling", "with either `cost_header`"),
        ("price", "prise", "did you mean `price`"),
        ("  pay:", "  own:", "serves only pay"),
        ("/pages/*", "/pages*", "like /v1/search"),
        ("', payee", "/v1', payee", "must have no path"),
        ("get", "trace", "unknown value"),
        (&*paid.config, "", "it has no rail"),
    ] {
        let log = Executor::try_start(&world.url, &paid.tenant, &paid.config.replace(good, bad))
            .await
            .err()
            .unwrap();
        assert!(log.contains(cause) && !log.contains(SECRET), "{bad}: {log}");
    }
}

#[tokio::test]
async fn an_executor_runs_inside_up() {
    let (mut shell, api) = (Shell::start(&[]), StandIn::start().await);
    api.answer("200 OK", "found");
    shell.ok(&format!("payee add Search --destination {}", api.origin()));
    shell.write("key", &shell.field("executor create apis --tool pay", "key"));
    shell.write("secret", &format!("{SECRET}\n"));
    let tool =
        "payee: Search, methods: [GET], paths: [/*], secret: { file: secret }, price: 0.01 USD";
    shell.write(
        "executor.yaml",
        &format!("key: {{ file: key }}\nhttp: {{ pay: {{ origin: '{}', {tool} }} }}", api.origin()),
    );
    shell.server.daemon.stop("TERM").unwrap();
    let mut command = up(&shell.folder);
    command
        .args(["--executor-listen", "127.0.0.1:0", "--executor"])
        .arg(shell.folder.path().join("executor.yaml"));
    shell.server = outlay_testbed::Outlay::start(&mut command).unwrap();
    let url = format!("{}/tools/pay/", shell.server.announcement["executorUrl"].as_str().unwrap());
    let headers =
        [("authorization", &*format!("Bearer {}", shell.agent_key)), ("idempotency-key", "one")];
    assert_eq!(send("GET", &url, &headers, "").await.unwrap().body, "found");
    assert!(shell.server.daemon.stop("TERM").unwrap().success());
}

#[test]
fn the_example_pays_for_two_calls_and_is_denied_the_third() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/paid-api/run");
    let run = ran(Command::new(script).arg(binary().parent().unwrap()));
    assert_eq!(run.code, 0, "{}", run.err);
    let seen = [r#""key":"[redacted]""#, "OVER_CAP"].map(|text| run.out.matches(text).count());
    assert_eq!(seen, [2, 1], "{}", run.out);
}

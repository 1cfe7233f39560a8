//! JSON, health, reflection, internal ports and traces.

use std::sync::{Arc, Mutex};

use opentelemetry_proto::tonic::{
    collector::trace::v1::{
        ExportTraceServiceRequest, ExportTraceServiceResponse,
        trace_service_server::{TraceService, TraceServiceServer},
    },
    trace::v1::Span,
};
use outlay_api::{
    PUBLIC_METHODS, Reason, State,
    internal::{ExchangeRequest, link_service_client::LinkServiceClient},
    v1::{Access, GetPolicyRequest},
};
use outlay_testbed::Wiring;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};
use tonic::{
    Code, Request, Response, Status,
    transport::{Channel, Server, server::TcpIncoming},
};
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};
use tonic_reflection::pb::v1::{
    ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
    server_reflection_request::MessageRequest,
};

use crate::{tenant::*, world::*};

const REQUEST_SPEND: &str = "POST /outlay.v1.SpendService/RequestSpend";

/// A plain HTTP/1.0 exchange, which shares no code with the server. Returns the status and body.
pub async fn http(url: &str, line: &str, headers: &str, body: &str) -> (u16, String) {
    let mut stream = TcpStream::connect(&url["http://".len()..]).await.unwrap();
    let request =
        format!("{line} HTTP/1.0\r\n{headers}content-length: {}\r\n\r\n{body}", body.len());
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).await.unwrap();
    (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.into())
}

async fn post(url: &str, line: &str, credential: &str, body: &str) -> (u16, Value) {
    let headers =
        format!("authorization: Bearer {credential}\r\ncontent-type: application/json\r\n");
    let (status, body) = http(url, line, &headers, body).await;
    (status, serde_json::from_str(&body).unwrap())
}

/// The status, and the body up to its first line break, since a feed's has no end.
pub async fn first_line(url: &str, path: &str, credential: &str, body: &str) -> (u16, String) {
    let mut stream = TcpStream::connect(&url["http://".len()..]).await.unwrap();
    let headers = format!(
        "authorization: Bearer {credential}\r\ncontent-type: application/json\r\ncontent-length: {}",
        body.len()
    );
    stream
        .write_all(format!("POST {path} HTTP/1.0\r\n{headers}\r\n\r\n{body}").as_bytes())
        .await
        .unwrap();
    let mut lines = BufReader::new(stream).lines();
    let status = lines.next_line().await.unwrap().unwrap()[9..12].parse().unwrap();
    while !lines.next_line().await.unwrap().unwrap().is_empty() {}
    // A feed that resumes at its end has nothing to say.
    let line = tokio::time::timeout(
        std::time::Duration::from_secs(if status == 200 { 2 } else { 60 }),
        lines.next_line(),
    )
    .await;
    (status, line.map(Result::unwrap).unwrap_or_default().unwrap_or_default())
}

fn spend_json(key: &str) -> String {
    json!({ "idempotencyKey": key, "tool": "pay", "payee": SHOP, "amount": { "value": "4.5", "currency": "usd" } }).to_string()
}

#[tokio::test]
async fn the_api_is_the_same_as_json() {
    let world = World::start(Stores::Sqlite).await;
    let tenant = world.tenant(DAY_100).await;
    let key = &tenant.agent.credential;
    let (status, spend) = post(&world.url, REQUEST_SPEND, key, &spend_json("a")).await;
    assert_eq!(
        (status, &spend["state"], &spend["reason"]),
        (200, &json!("AUTHORIZED"), &json!("WITHIN_POLICY"))
    );
    assert_eq!(spend["amount"], json!({ "value": "4.50", "currency": "USD" }));

    for (credential, body, status, reason, cause) in [
        (&**key, "{\"tool\":", 400, "INVALID_INPUT", "not valid JSON"),
        (key, "{} {}", 400, "INVALID_INPUT", "not valid JSON"),
        (key, r#"{"amuont":{}}"#, 400, "INVALID_INPUT", "amuont"),
        (key, r#"{"amount":{"value":4.5}}"#, 400, "INVALID_INPUT", "amount.value"),
        (key, &spend_json("a").replace("4.5", "5"), 409, "IDEMPOTENCY_CONFLICT", "amount"),
        ("junk", "{}", 401, "BAD_CREDENTIAL", "did not issue"),
        (&tenant.owner.credential, "{}", 403, "NOT_ALLOWED", "an agent's key"),
    ] {
        let (got, error) = post(&world.url, REQUEST_SPEND, credential, body).await;
        assert_eq!((got, &error["reason"]), (status, &json!(reason)), "{error}");
        assert!(error["message"].as_str().unwrap().contains(cause), "{error}");
    }
    let watch = json!({ "id": spend["id"] }).to_string();
    assert_eq!(
        post(&world.url, "POST /outlay.v1.SpendService/WatchSpend", key, &watch).await,
        (200, spend)
    );
    assert_eq!(http(&world.url, REQUEST_SPEND, "", "{}").await.0, 415);
    assert_eq!(
        post(&world.url, &REQUEST_SPEND.replace("POST", "GET"), key, &spend_json("b")).await.0,
        405
    );
    assert_eq!(
        post(&world.url, "POST /outlay.internal.v1.StoreService/Append", key, "{}").await.0,
        404
    );
    assert_eq!(tenant.steps().await, [State::Authorized]);
}

#[tokio::test]
async fn each_method_admits_exactly_the_callers_that_it_declares() {
    use outlay_api::v1::{AddMemberRequest, Role};
    let world = World::start(Stores::Sqlite).await;
    let tenant = world.tenant(DAY_100).await;
    let mut members = vec![(Role::Owner, tenant.owner.clone())];
    for role in [Role::Admin, Role::Approver, Role::Member, Role::Auditor] {
        members.push((role, tenant.member(&format!("{role:?}@example.com"), role).await));
    }
    for method in PUBLIC_METHODS {
        let access = method.access;
        assert_ne!(access, Access::default(), "{} admits no one", method.path);
        // It would end the session that the next call needs.
        let body = if method.path.ends_with("/EndSession") { r#"{"id":"none"}"# } else { "{}" };
        let add = AddMemberRequest {
            email: format!("{}@example.com", method.names().1),
            role: Role::Owner.into(),
        };
        let mut callers = vec![
            (world.operator_key(), access.operator),
            (tenant.agent.credential.clone(), access.agent),
            (tenant.executor.credential.clone(), access.executor),
            (tenant.owner.ok(add).await.invite, access.invite),
        ];
        for (role, member) in &members {
            let admitted = if *role == Role::Auditor {
                access.auditor
            } else {
                i32::from(*role) <= access.role
            };
            callers.push((member.credential.clone(), admitted));
        }
        for (credential, admitted) in callers {
            let (status, _) = first_line(&world.url, method.path, &credential, body).await;
            assert!(
                status < 500 && (status != 403) == (admitted || access.anyone),
                "{} {credential}: {status}",
                method.path
            );
            tenant.owner.ok(outlay_api::v1::UnfreezeWorkspaceRequest {}).await;
        }
    }
}

#[tokio::test]
async fn fetching_a_cards_link_shows_nothing_and_changes_nothing() {
    let world = World::start(Stores::Sqlite).await;
    let tenant = world.tenant(REVIEW_ABOVE_10).await;
    let card = tenant.ask("30").await;
    let unknown = http(&world.url, "GET /confirm/spd_0", "", "").await;
    for _ in 0..5 {
        assert_eq!(
            http(&world.url, &card.card.as_ref().unwrap().url.replace(&world.url, "GET "), "", "")
                .await,
            unknown
        );
    }
    assert_eq!((unknown.0, tenant.steps().await), (200, vec![State::Pending]));
}

#[tokio::test]
async fn every_port_reports_health_and_internal_ports_refuse_outsiders() {
    let processes = Processes::start(1, Wiring::Shared, &[]).await;
    let (cluster, tenant) = (&processes.cluster, processes.tenants(DAY_100).await.remove(0));
    let connect =
        async |url: &str| Channel::from_shared(url.to_owned()).unwrap().connect().await.unwrap();
    let internal = [&cluster.policies[0], &cluster.approvals[0], &cluster.ledgers[0]];
    for service in internal.into_iter().chain(&cluster.gateways) {
        let health = HealthClient::new(connect(&service.url).await)
            .check(HealthCheckRequest::default())
            .await;
        assert_eq!(health.unwrap().into_inner().status(), ServingStatus::Serving);
    }
    for service in internal {
        for credential in
            ["", &cluster.operator_key, &tenant.owner.credential, &tenant.agent.credential]
        {
            let mut request = Request::new(ExchangeRequest::default());
            request
                .metadata_mut()
                .insert("authorization", format!("Bearer {credential}").parse().unwrap());
            let answer =
                LinkServiceClient::new(connect(&service.url).await).exchange(request).await;
            assert_eq!(answer.unwrap_err().code(), Code::Unauthenticated);
        }
        assert_eq!(
            tenant.through(&service.url).owner.refused(GetPolicyRequest::default()).await,
            Reason::BadCredential
        );
    }

    let list = ServerReflectionRequest {
        host: String::new(),
        message_request: Some(MessageRequest::ListServices(String::new())),
    };
    let mut reflection = ServerReflectionClient::new(connect(&cluster.gateways[0].url).await);
    let listed = reflection
        .server_reflection_info(tokio_stream::once(list))
        .await
        .unwrap()
        .into_inner()
        .message()
        .await;
    let listed = format!("{listed:?}");
    assert!(listed.contains("outlay.v1.SpendService") && !listed.contains("internal"), "{listed}");
}

#[derive(Clone, Default)]
struct Collector(Arc<Mutex<Vec<Span>>>);

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        let scopes = request
            .into_inner()
            .resource_spans
            .into_iter()
            .flat_map(|resource| resource.scope_spans);
        self.0.lock().unwrap().extend(scopes.flat_map(|scope| scope.spans));
        Ok(Response::new(ExportTraceServiceResponse::default()))
    }
}

#[tokio::test]
async fn one_trace_follows_a_spend_across_processes() {
    let (collector, listener) =
        (Collector::default(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(Server::builder().serve_with_incoming(
        TraceServiceServer::new(collector.clone()),
        TcpIncoming::from(listener),
    ));
    let environment =
        [("OTEL_EXPORTER_OTLP_ENDPOINT", &*endpoint), ("OTEL_BSP_SCHEDULE_DELAY", "100")];
    let processes = Processes::start(1, Wiring::Shared, &environment).await;
    let key = processes.tenants(DAY_100).await.remove(0).agent.credential;

    let trace_parent = format!("00-{}-{}-01", "07".repeat(16), "09".repeat(8));
    let headers = format!(
        "authorization: Bearer {key}\r\ncontent-type: application/json\r\ntraceparent: {trace_parent}\r\n"
    );
    http(&processes.cluster.gateways[0].url, REQUEST_SPEND, &headers, &spend_json("a")).await;
    let mut parent = vec![9; 8];
    for name in ["gateway RequestSpend", "policy RequestSpend", "ledger Append"] {
        let is_next = |span: &&Span| {
            span.trace_id == [7; 16] && span.parent_span_id == parent && span.name == name
        };
        parent = eventually(async || {
            collector.0.lock().unwrap().iter().find(is_next).map(|span| span.span_id.clone())
        })
        .await;
    }
}

//! Encryption at the gateway, between the services, and to both stores.

use std::fs;

use outlay_api::Reason;
use outlay_keys::{Keys, RootKey};
use outlay_runtime::{
    Link, Router,
    serve::{self, CancellationToken, Port, Tls},
};
use outlay_testbed::{Outlay, Postgres, Redis, free_port};
use rcgen::CertifiedKey;
use tempfile::TempDir;

use crate::{shell::ran, world::*};

#[test]
fn the_gateway_and_both_stores_are_reached_over_tls() {
    let (folder, CertifiedKey { cert, signing_key }) = (
        TempDir::new().unwrap(),
        rcgen::generate_simple_self_signed(["localhost".into()]).unwrap(),
    );
    let [certificate, key] =
        [("server.crt", cert.pem()), ("server.key", signing_key.serialize_pem())];
    let mut postgres = Postgres::start().unwrap();
    let database = postgres.create_database().unwrap().replace("127.0.0.1", "localhost");
    for (name, text) in [&certificate, &key] {
        fs::write(folder.path().join(name), text).unwrap();
        postgres.install(name, text).unwrap();
    }
    postgres.install("postgresql.auto.conf", "ssl = on").unwrap();
    postgres.install("pg_hba.conf", "hostssl all all all trust").unwrap();
    postgres.daemon.stop("INT").unwrap();
    postgres.restart().unwrap();
    let ([certificate, key], redis_port) = (
        [certificate.0, key.0].map(|name| folder.path().join(name).display().to_string()),
        free_port().unwrap(),
    );
    let _redis = Redis::start_with(&format!("tls-port {redis_port}\ntls-cert-file {certificate}\ntls-key-file {key}\ntls-auth-clients no")).unwrap();

    let up = |roots: &str| {
        let mut command = Outlay::command(binary());
        command
            .args(["up", "--tls-cert", &certificate, "--tls-key", &key, "--data"])
            .arg(folder.path().join("data"))
            .env("SSL_CERT_FILE", roots);
        command.args([
            "--database-url",
            &format!("{database}?sslmode=verify-full&sslrootcert={certificate}"),
            "--redis-url",
            &format!("rediss://localhost:{redis_port}"),
        ]);
        command
    };
    assert!(
        ran(up("/dev/null").args(["--listen", "127.0.0.1:0"])).err.contains("cannot reach Redis")
    );
    let server = Outlay::start(&mut up(&certificate)).unwrap();
    let login = |url: &str, roots: Option<&str>| {
        let mut command = Outlay::command(binary());
        ran(command
            .args(["login", server.announcement["invite"].as_str().unwrap()])
            .env("OUTLAY_URL", url)
            .envs(roots.map(|file| ("OUTLAY_CA_FILE", file))))
        .code
    };
    let url = server.url.replace("127.0.0.1", "localhost");
    assert_eq!(
        [
            login(&url.replace("https", "http"), None),
            login(&url, None),
            login(&url, Some(&certificate))
        ],
        [1, 1, 0]
    );
}

#[tokio::test]
async fn only_a_service_with_the_root_key_passes_mutual_tls() {
    let (old, stop) = (RootKey::generate(), CancellationToken::new());
    let new = old.successor();
    let keys = |roots: [&RootKey; 2]| {
        Keys::new(&roots.map(RootKey::expose_hex).join(",").parse().unwrap()).unwrap()
    };
    let (own, listener) =
        (keys([&old, &new]), tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
    let port = Port { tls: Some(Tls::mutual(&own).unwrap()), ..listener.into() };
    let url = port.url().unwrap();
    let service = Router::new("test", ().into())
        .on(async |_, _, _: outlay_api::v1::GetViewerRequest| Ok(Default::default()));
    tokio::spawn(serve::internal(port, std::sync::Arc::new(service), own.into(), stop));

    let call = async |url: &str, keys: &Keys| {
        let link = Link::remote("it", &[url.into()], keys, false).unwrap();
        link.call(outlay_api::WorkspaceId(1), &outlay_api::v1::GetViewerRequest {})
            .await
            .map(drop)
            .map_err(|refusal| refusal.reason())
    };
    let stranger = old.successor();
    assert_eq!(call(&url, &keys([&new, &old])).await, Ok(()), "half-way through a rotation");
    assert_eq!(call(&url, &keys([&stranger, &old])).await, Err(Reason::Unavailable));
    assert_eq!(
        call(&url.replace("https", "http"), &keys([&old, &new])).await,
        Err(Reason::Unavailable)
    );
    let plain =
        Link::remote("it", &["http://ledger.invalid:7423".into()], &keys([&old, &new]), false);
    assert!(plain.err().unwrap().to_string().contains("--allow-plaintext"));
}

/// The resolver takes 127.1 for loopback, and Outlay takes it for a name like any other.
#[test]
fn a_store_beyond_loopback_is_unencrypted_only_when_its_url_says_so() {
    let (postgres, redis) = (Postgres::start().unwrap(), Redis::start().unwrap());
    let [database, redis_url] = [postgres.create_database().unwrap(), redis.url()]
        .map(|url| url.replace("127.0.0.1", "127.1"));
    let doctor = |database: &str, redis: &str| {
        let mut command = Outlay::command(binary());
        ran(command
            .args(["doctor", "--database-url", database, "--redis-url", redis])
            .env("OUTLAY_ROOT_KEY", RootKey::generate().expose_hex()))
    };
    let refused = doctor(&database, &redis_url).out;
    assert!(refused.contains("?sslmode=disable") && refused.contains("?plaintext"), "{refused}");
    let asked =
        doctor(&format!("{database}?sslmode=disable"), &format!("{redis_url}?plaintext")).out;
    assert!(asked.contains("ok      database") && asked.contains("ok      Redis"), "{asked}");
}

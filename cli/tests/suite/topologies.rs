//! Stores as they are really run: clustered, with failovers, and restored from backups.

use std::time::Duration;

use futures_util::future::{join, join_all};
use outlay_api::{Reason, State, time::MINUTE, v1::*};
use outlay_keys::{Keys, RootKey};
use outlay_testbed::{Outlay, Postgres, Redis, Wiring, free_port};

use crate::{shell::ran, tenant::*, world::*};

fn ask_redis(server: &Redis, words: &str) -> String {
    let mut connection = redis::Client::open(server.url()).unwrap().get_connection().unwrap();
    let words: Vec<_> = words.split(' ').collect();
    format!("{:?}", redis::cmd(words[0]).arg(&words[1..]).query::<redis::Value>(&mut connection))
}

async fn until(server: &Redis, words: &str, wanted: &str) {
    eventually(async || ask_redis(server, words).contains(wanted).then_some(())).await;
}

async fn world_on(postgres: &Postgres, redis_url: String) -> World {
    World::start(Stores::At { database_url: postgres.create_database().unwrap(), redis_url }).await
}

/// Asks for more than the cap has left, all at once, and returns how many were authorized.
async fn race(tenant: &Tenant, requests: usize) -> usize {
    let spends = join_all((0..requests).map(|_| tenant.agent.retrying(spend("7")))).await;
    count(spends.into_iter().map(|spend| spend.unwrap().state()), State::Authorized)
}

#[tokio::test]
async fn caps_and_clicks_hold_on_a_cluster_with_its_scripts_flushed() {
    let buses = [(); 3].map(|()| free_port().unwrap());
    let nodes = buses
        .map(|bus| Redis::start_with(&format!("cluster-enabled yes\ncluster-port {bus}")).unwrap());
    for (node, slots) in nodes.iter().zip(["0 5460", "5461 10921", "10922 16383"]) {
        ask_redis(node, &format!("CLUSTER ADDSLOTSRANGE {slots}"));
        ask_redis(node, &format!("CLUSTER MEET 127.0.0.1 {} {}", nodes[0].port, buses[0]));
    }
    for node in &nodes {
        until(node, "CLUSTER INFO", "cluster_state:ok").await;
    }
    let world = world_on(
        &POSTGRES,
        format!("redis+cluster://127.0.0.1:{},127.0.0.1:{}", nodes[0].port, nodes[1].port),
    )
    .await;
    let tenants = join_all((0..24).map(|_| world.tenant(REVIEW_ABOVE_10))).await;
    assert_eq!(join_all(tenants.iter().map(|tenant| race(tenant, 4))).await, [4; 24]);
    for node in &nodes {
        assert!(
            ask_redis(node, "KEYS *counters").contains("counters"),
            "workspaces spread over the nodes"
        );
        ask_redis(node, "SCRIPT FLUSH");
    }
    tenants[0].owner.ok(approve(&tenants[0].ask("14").await)).await;
    assert_eq!(join_all(tenants[..3].iter().map(|tenant| race(tenant, 20))).await, [8, 10, 10]);
}

#[tokio::test]
async fn spending_goes_on_when_sentinels_swap_the_primary_and_when_it_dies() {
    let mut first = Redis::start_with("repl-diskless-sync-delay 0").unwrap();
    let mut second = Redis::start_with(&format!(
        "replicaof 127.0.0.1 {}\nrepl-diskless-sync-delay 0",
        first.port
    ))
    .unwrap();
    until(&second, "INFO replication", "master_link_status:up").await;
    let sentinel = Redis::start_with(&format!(
        "sentinel monitor main 127.0.0.1 {} 1\nsentinel down-after-milliseconds main 1500",
        first.port
    ))
    .unwrap();
    until(&sentinel, "SENTINEL REPLICAS main", "\"ok\"").await;
    let world =
        world_on(&POSTGRES, format!("redis+sentinel://127.0.0.1:{}/main", sentinel.port)).await;
    let tenant = world.tenant(DAY_100).await;
    assert_eq!(race(&tenant, 5).await, 5);

    // The old primary becomes a replica with its sockets open.
    until(&sentinel, "SENTINEL FAILOVER main", "Ok(ok)").await;
    until(&sentinel, "SENTINEL GET-MASTER-ADDR-BY-NAME main", &second.port.to_string()).await;
    ask_redis(&first, &format!("REPLICAOF 127.0.0.1 {}", second.port));
    assert_eq!(race(&tenant, 5).await, 5);
    first.daemon.stop("KILL").unwrap();
    assert_eq!(race(&tenant, 20).await, 4);
    second.daemon.stop("KILL").unwrap();
    assert_eq!(tenant.agent.refused(spend("1")).await, Reason::Unavailable);
}

#[tokio::test]
async fn a_failover_to_a_synchronous_standby_loses_no_answer() {
    let mut primary = Postgres::start().unwrap();
    let world = world_on(&primary, REDIS.url()).await;
    let mut standby = primary.copy(true).unwrap();
    world.sql("ALTER SYSTEM SET synchronous_standby_names = '*'").await.unwrap();
    world.sql("SELECT pg_reload_conf()").await.unwrap();
    eventually(async || {
        (world.sql("SELECT FROM pg_stat_replication WHERE sync_state = 'sync'").await.unwrap() == 1)
            .then_some(())
    })
    .await;
    let tenant = world.tenant(DAY_100).await;
    let spending = join_all((0..8).map(async |_| {
        let mut answered = Vec::new();
        for _ in 0..30 {
            world.pass(1);
            answered.push(tenant.agent.retrying(spend("0.5")).await.unwrap());
        }
        answered
    }));
    let failing = async {
        eventually(async || (!tenant.steps().await.is_empty()).then_some(())).await;
        primary.daemon.stop("QUIT").unwrap();
        standby.take_over_from(&primary).unwrap();
    };
    let answered: Vec<_> =
        join(spending, failing).await.0.into_iter().flatten().map(|spend| spend.state()).collect();
    assert_eq!(
        (count(&answered, &State::Authorized), count(tenant.steps().await, State::Authorized)),
        (200, 200)
    );
    tenant.verify().await;
}

#[tokio::test]
async fn a_restored_database_freezes_its_workspaces_until_an_owner_acts() {
    for restarts in [false, true] {
        let (postgres, redis) = (Postgres::start().unwrap(), Redis::start().unwrap());
        let mut world = world_on(&postgres, redis.url()).await;
        let (tenant, idle) = (world.tenant(DAY_100).await, world.tenant(DAY_100).await);
        let (admin, held) =
            (tenant.member("ana@example.com", Role::Admin).await, tenant.ask("10").await);
        postgres.run_client("pg_dump", &["--format=custom", "--file=backup", "outlay0"]).unwrap();
        world.pass(MINUTE);
        tenant.executor.ok(redeem(&held)).await;
        tenant.owner.create_agent(agent("lark")).await;
        tenant.ask("90").await;
        until(
            &redis,
            &format!("GET outlay:{{{}}}:witness", tenant.id),
            &world.clock.now().to_string(),
        )
        .await;
        if restarts {
            world.stop().await;
        }
        postgres
            .run_client(
                "pg_restore",
                &["--clean", "--single-transaction", "--dbname=outlay0", "backup"],
            )
            .unwrap();
        if restarts {
            world.restart().await;
        }
        world.pass(MINUTE);

        let (tenant, admin) =
            (tenant.through(&world.url), Caller::new(&world.url, &admin.credential));
        assert_eq!(
            tenant.executor.retrying(redeem(&held)).await.unwrap_err().reason(),
            Reason::WrongState,
            "it may have been paid"
        );
        assert!(tenant.agent.refusal(spend("90")).await.message.contains("lost committed entries"));
        assert_eq!(idle.through(&world.url).ask("1").await.state(), State::Authorized);
        assert_eq!(admin.refused(UnfreezeWorkspaceRequest {}).await, Reason::NotAllowed);
        tenant.owner.ok(UnfreezeWorkspaceRequest {}).await;
        assert_eq!(tenant.ask("1").await.state(), State::Authorized);
        assert_eq!(tenant.owner.ok(ListAgentsRequest::default()).await.agents.len(), 1);
        tenant.verify().await;
    }
}

#[tokio::test]
async fn cancelled_calls_leave_no_transaction_open() {
    let world = World::start(Stores::Postgres).await;
    let tenant = world.tenant(DAY_100).await;
    for call in 0..300 {
        let (patience, id) =
            (Duration::from_micros(10 * call), tenant.agent.ok(self_paid("0.01")).await.id);
        drop(
            tokio::time::timeout(
                patience,
                tenant
                    .owner
                    .call(EraseDetailsRequest { spend_ids: vec![id], ..Default::default() }),
            )
            .await,
        );
        drop(
            tokio::time::timeout(
                patience,
                tenant.agent.call(RequestSpendRequest { memo: "m".into(), ..spend("0.01") }),
            )
            .await,
        );
        drop(tokio::time::timeout(patience, tenant.owner.call(GetCheckpointRequest {})).await);
    }
    let open =
        "SELECT FROM pg_stat_activity WHERE datname = current_database() AND state LIKE 'idle in%'";
    eventually(async || (world.sql(open).await.unwrap() == 0).then_some(())).await;
    tenant.verify().await;
}

#[tokio::test]
async fn no_call_fails_while_replicas_come_and_go_under_one_client() {
    let mut processes = Processes::start(2, Wiring::Shared, &[]).await;
    let tenants = join_all((0..8).map(async |_| {
        processes.tenants("caps: [{ scope: agent, per: total, limit: 9999 USD }]").await.remove(0)
    }))
    .await;
    let mut replicas = std::mem::take(&mut processes.cluster.policies);
    replicas.append(&mut processes.cluster.ledgers);
    let rolling = std::thread::spawn(move || {
        for replica in &mut replicas {
            replica.restart().unwrap();
            // Until then the others prefer the replica that is to stop next.
            std::thread::sleep(Duration::from_millis(1200));
        }
        replicas
    });
    while !rolling.is_finished() {
        join_all(tenants.iter().map(|tenant| tenant.ask("0.01"))).await;
    }
    let _new = rolling.join().unwrap();
    assert_eq!(tenants[0].ask("1").await.state(), State::Authorized);
}

async fn a_root_key_is_rotated_with_no_credential_lost_until_the_old_one_goes(world: &mut World) {
    let tenant = world.tenant(REVIEW_ABOVE_10).await;
    let (card, checkpoint, first) =
        (tenant.ask("30").await, tenant.checkpoint().await.note, world.keys().first_workspace());
    let [old, new] = [world.root_key.expose_hex(), world.root_key.successor().expose_hex()];
    assert!(format!("{new},{}", RootKey::generate().expose_hex()).parse::<RootKey>().is_err());
    world.root_key = format!("{new},{old}").parse().unwrap();
    world.restart().await;
    let tenant = tenant.through(&world.url);
    tenant.owner.ok(approve(&card)).await;
    assert!(
        verify(&tenant.export(Default::default()).await, &tenant.keys().await, &[&checkpoint])
            .is_ok()
    );
    let rotated = tenant.owner.ok(RotateAgentKeyRequest { name: "wren".into() }).await.key;

    world.root_key = new.parse().unwrap();
    world.restart().await;
    assert_eq!(Caller::new(&world.url, &rotated).ok(spend("1")).await.state(), State::Authorized);
    assert_eq!(
        tenant.through(&world.url).executor.refused(redeem(&card)).await,
        Reason::BadCredential
    );
    assert_eq!(world.keys().first_workspace(), first);
}

#[tokio::test]
async fn the_doctor_and_the_probes_tell_of_a_store_that_is_unsafe_or_gone() {
    let (mut postgres, root) = (Postgres::start().unwrap(), RootKey::generate().expose_hex());
    let url = postgres.create_database().unwrap();
    let command = |line: &str| {
        let mut command = Outlay::command(binary());
        command.args(line.split(' ')).envs([
            ("OUTLAY_ROOT_KEY", &root),
            ("OUTLAY_DATABASE_URL", &url),
            ("OUTLAY_REDIS_URL", &REDIS.url()),
        ]);
        command
    };
    assert_eq!(ran(&mut command("doctor")).code, 0);
    postgres
        .run_client(
            "psql",
            &["outlay0", "-c", "ALTER SYSTEM SET fsync = off", "-c", "SELECT pg_reload_conf()"],
        )
        .unwrap();
    eventually(async || {
        ran(&mut command("doctor")).out.contains("FAILED  durability").then_some(())
    })
    .await;

    let ledger = Outlay::start(&mut command("serve ledger --monitor-listen 127.0.0.1:0")).unwrap();
    let get = async |path: &str| {
        crate::protocols::http(
            ledger.announcement["monitorUrl"].as_str().unwrap(),
            &format!("GET {path}"),
            "",
            "",
        )
        .await
    };
    assert_eq!(get("/readyz").await.0, 200);
    postgres.daemon.stop("QUIT").unwrap();
    eventually(async || (get("/readyz").await.0 == 503).then_some(())).await;
    assert!(get("/livez").await.0 == 200 && get("/metrics").await.1.contains("outlay_ready 0"));
}

#[test]
fn a_database_is_refused_to_another_root_key_and_a_lost_one_is_replaced() {
    let (database, folder) = (POSTGRES.create_database().unwrap(), tempfile::tempdir().unwrap());
    let [ours, theirs] = [(); 2].map(|()| RootKey::generate().expose_hex());
    let first_workspace = |root: &str| Keys::new(&root.parse().unwrap()).unwrap().first_workspace();
    for (server, place) in [
        ("serve ledger", format!("--database-url {database}")),
        ("up", format!("--data {}", folder.path().display())),
    ] {
        let command = |line: &str, root: &str| {
            let mut command = Outlay::command(binary());
            command.args(line.split(' ').chain(place.split(' '))).env("OUTLAY_ROOT_KEY", root);
            command
        };
        assert_eq!(ran(&mut command("next-root-key --lost", "")).code, 1, "it is unused");
        drop(Outlay::start(&mut command(server, &ours)).unwrap());
        let refused = ran(command(server, &theirs).args(["--listen", "127.0.0.1:0"]));
        assert!(refused.code == 1 && refused.err.contains("another root key"), "{}", refused.err);
        assert!(ran(&mut command("doctor", &ours)).out.contains("ok      keys"));
        assert!(ran(&mut command("doctor", &theirs)).out.contains("FAILED  keys"));

        let replacement = ran(&mut command("next-root-key --lost", "")).out.trim().to_owned();
        assert!(replacement != ours && first_workspace(&replacement) == first_workspace(&ours));
        drop(Outlay::start(&mut command(server, &replacement)).unwrap());
    }
}

on_both_stores!(a_root_key_is_rotated_with_no_credential_lost_until_the_old_one_goes);

#[tokio::test]
async fn replicas_that_start_at_once_on_an_empty_database_migrate_it_once() {
    use sqlx::Connection;
    let (database, root) = (POSTGRES.create_database().unwrap(), "5a".repeat(32));
    let start = || {
        Outlay::start(
            Outlay::command(binary())
                .args(["serve", "ledger", "--database-url", &database])
                .env("OUTLAY_ROOT_KEY", &root),
        )
    };
    let _ledgers = std::thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(start)).map(|starting| starting.join().unwrap().unwrap())
    });
    let mut connection = sqlx::PgConnection::connect(&database).await.unwrap();
    let applied = sqlx::query_scalar::<_, i64>(
        "SELECT version FROM _sqlx_migrations WHERE success ORDER BY version",
    );
    assert_eq!(applied.fetch_all(&mut connection).await.unwrap(), [1, 2]);
}

//! Stores that drift, refuse or go away. Each test has private ones.

use outlay_api::{Reason, State};
use outlay_testbed::{Postgres, Redis};
use redis::{Commands, Connection};

use crate::{tenant::*, world::*};

async fn world_on(postgres: &Postgres, redis: &Redis) -> (World, Connection) {
    let stores =
        Stores::At { database_url: postgres.create_database().unwrap(), redis_url: redis.url() };
    (
        World::start(stores).await,
        redis::Client::open(redis.url()).unwrap().get_connection().unwrap(),
    )
}

fn run(redis: &mut Connection, words: &[&str]) {
    redis::cmd(words[0]).arg(&words[1..]).exec(redis).unwrap();
}

#[tokio::test]
async fn whatever_redis_says_the_ledger_has_the_last_word() {
    let server = Redis::start().unwrap();
    let (world, mut redis) = world_on(&POSTGRES, &server).await;
    let tenant = world.tenant("caps: [{ scope: agent, per: day, limit: 200 USD }]").await;
    tenant.ask("30").await;
    let [key]: [String; 1] = redis.keys::<_, Vec<_>>("*:counters").unwrap().try_into().unwrap();
    let save = |redis: &mut Connection| {
        Vec::from_iter(
            redis.hgetall::<_, std::collections::BTreeMap<Vec<u8>, Vec<u8>>>(&key).unwrap(),
        )
    };

    let at_30 = save(&mut redis);
    let large = tenant.ask("160").await;
    let at_190 = save(&mut redis);
    assert_ne!(at_30, at_190);

    redis.hset_multiple::<_, _, _, ()>(&key, &at_30).unwrap();
    assert_eq!(tenant.ask("50").await.state(), State::Denied, "an old snapshot");
    assert_eq!(save(&mut redis), at_190, "the counter was loaded again");
    for damage in [&["FLUSHALL"][..], &["SCRIPT", "FLUSH"], &["SET", &key, "junk"]] {
        run(&mut redis, damage);
        assert_eq!(tenant.ask("50").await.state(), State::Denied, "{damage:?}");
    }
    assert_eq!(tenant.usage().await, ["0.00", "190.00", "10.00"]);

    // As if a replica had died between taking a hold and committing it.
    tenant.agent.ok(cancel(&large)).await;
    assert_eq!(save(&mut redis), at_30, "a release reaches Redis");
    redis.hset_multiple::<_, _, _, ()>(&key, &at_190).unwrap();
    assert_eq!(tenant.ask("170").await.state(), State::Authorized);
}

#[tokio::test]
async fn while_redis_cannot_write_nothing_is_authorized_or_recorded() {
    let mut server = Redis::start().unwrap();
    let (world, mut redis) = world_on(&POSTGRES, &server).await;
    let tenant = world.tenant(REVIEW_ABOVE_10).await;
    let (card, request) = (tenant.ask("30").await, spend("5"));
    let refused = async || {
        assert_eq!(tenant.agent.refused(request.clone()).await, Reason::Unavailable);
        assert_eq!(tenant.owner.refused(approve(&card)).await, Reason::Unavailable);
        assert_eq!(tenant.steps().await, [State::Pending]);
    };
    run(&mut redis, &["CONFIG", "SET", "min-replicas-to-write", "1"]);
    refused().await;
    server.daemon.stop("KILL").unwrap();
    refused().await;

    server.restart().unwrap();
    assert!(!tenant.agent.ok(request.clone()).await.replayed);
    tenant.owner.ok(approve(&card)).await;
    assert_eq!(tenant.usage().await, ["0.00", "35.00", "65.00"]);
}

#[tokio::test]
async fn while_postgres_cannot_write_nothing_is_authorized() {
    let mut postgres = Postgres::start().unwrap();
    let (world, _) = world_on(&postgres, &REDIS).await;
    let tenant = world.tenant("caps: [{ scope: agent, per: day, limit: 50 USD }]").await;
    tenant.ask("1").await;
    let set_read_only = async |setting: &str| {
        world
            .sql(&format!("ALTER SYSTEM SET default_transaction_read_only = {setting}"))
            .await
            .unwrap();
        world.sql("SELECT pg_reload_conf()").await.unwrap();
    };
    set_read_only("on").await;
    eventually(async || world.sql("DELETE FROM snapshots").await.err()).await;
    assert_eq!(tenant.agent.refused(spend("45")).await, Reason::Unavailable);
    assert_eq!(tenant.usage().await, ["0.00", "1.00", "49.00"]);
    set_read_only("off").await;

    postgres.daemon.stop("QUIT").unwrap();
    assert_eq!(tenant.agent.refused(spend("1")).await, Reason::Unavailable);
    postgres.restart().unwrap();
    // The refused holds are still in Redis, and must not cause a denial.
    assert_eq!(tenant.agent.retrying(spend("10")).await.unwrap().state(), State::Authorized);
    assert_eq!(tenant.steps().await, [State::Authorized; 2]);
}

#[tokio::test]
async fn a_workspace_whose_rows_are_refused_does_not_fail_its_batch() {
    let world = World::start(Stores::Postgres).await;
    let (broken, sound) = (world.tenant(DAY_100).await, world.tenant(DAY_100).await);
    let id: outlay_api::WorkspaceId = broken.id.parse().unwrap();
    world
        .sql(&format!("ALTER TABLE entries ADD CHECK (workspace <> {} OR step IS NULL)", id.0))
        .await
        .unwrap();
    let both = [&broken, &sound].into_iter().cycle().take(60);
    let answers =
        futures_util::future::join_all(both.map(|tenant| tenant.agent.call(spend("1")))).await;
    let passed: Vec<_> = answers.iter().map(Result::is_ok).collect();
    assert_eq!(passed, [false, true].repeat(30));
    assert_eq!(broken.usage().await[1], "0.00");
    assert_eq!(sound.usage().await[1], "30.00");
}

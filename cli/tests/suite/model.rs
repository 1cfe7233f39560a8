//! A seeded run of requests, releases, edits, restarts and clock moves, judged by a simple model.

use outlay_api::{
    State,
    time::{DAY, HOUR, Micros},
    v1::Spend,
};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::{tenant::*, world::*};

const WINDOWS: [(&str, Micros); 3] = [("hour", HOUR), ("day", DAY), ("total", Micros::MAX)];

struct Cap {
    per_agent: bool,
    window: usize,
    limit: i64,
}

struct Paid {
    agent: usize,
    time: Micros,
    amount: i64,
    open: Option<Spend>,
}

async fn no_run_passes_a_cap_or_denies_with_room_left(world: &mut World) {
    for seed in 0..3 {
        let mut random = StdRng::seed_from_u64(seed);
        let mut tenant = world.tenant("").await;
        let lark = tenant.owner.create_agent(agent("lark")).await.credential;
        let (mut caps, mut history, mut verdicts) = (Vec::<Cap>::new(), Vec::<Paid>::new(), [0; 2]);
        for step in 0..200 {
            match if step == 0 { 0 } else { random.random_range(0..40) } {
                0..2 => {
                    let mut cap = |window| Cap {
                        per_agent: random.random(),
                        window,
                        limit: random.random_range(30..90) * [1, 3, 20][window],
                    };
                    caps = vec![cap(0), cap(1), cap(2)];
                    caps.remove(random.random_range(0..3));
                    tenant.apply(&policy(&caps)).await;
                }
                2 => {
                    world.restart().await;
                    tenant = tenant.through(&world.url);
                }
                3..7 => world.pass(random.random_range(0..5 * HOUR)),
                7..15 if !history.is_empty() => {
                    let index = history.len() - 1 - random.random_range(0..history.len().min(4));
                    let paid = &mut history[index];
                    if let Some(spend) = paid.open.take() {
                        paid.amount = random.random_range(0..=paid.amount);
                        tenant.executor.ok(settle(&spend, &paid.amount.to_string())).await;
                    }
                }
                _ => {
                    let (agent, amount, time) =
                        (random.random_range(0..2), random.random_range(1..30), world.clock.now());
                    let fits = caps.iter().all(|cap| {
                        let length = WINDOWS[cap.window].1;
                        let counted = history.iter().filter(|paid| {
                            paid.time / length == time / length
                                && (!cap.per_agent || paid.agent == agent)
                        });
                        counted.map(|paid| paid.amount).sum::<i64>() + amount <= cap.limit
                    });
                    let caller = tenant.agent.with([&tenant.agent.credential, &lark][agent]);
                    let answer = caller.ok(spend(&amount.to_string())).await;
                    assert_eq!(
                        answer.state() == State::Authorized,
                        fits,
                        "seed {seed}, step {step}: {}",
                        answer.message
                    );
                    verdicts[usize::from(fits)] += 1;
                    if fits {
                        history.push(Paid {
                            agent,
                            time,
                            amount,
                            open: Some(tenant.executor.ok(redeem(&answer)).await),
                        });
                    }
                }
            }
        }
        assert!(
            verdicts.iter().all(|&times| times > 10),
            "seed {seed} tests too little: {verdicts:?}"
        );
    }
}

fn policy(caps: &[Cap]) -> String {
    let line = |cap: &Cap| {
        let scope = if cap.per_agent { "agent" } else { "workspace" };
        format!(
            "\n- {{ scope: {scope}, per: {}, limit: {} USD }}",
            WINDOWS[cap.window].0, cap.limit
        )
    };
    format!("caps:{}", caps.iter().map(line).collect::<String>())
}

on_both_stores!(no_run_passes_a_cap_or_denies_with_room_left,);

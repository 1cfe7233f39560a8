//! Seeded runs of requests, settlements, refunds, credits, edits, restarts and clock moves. A simple
//! model, which adds up the whole history each time, judges every decision.

use outlay_api::{
    State,
    time::{DAY, HOUR, MINUTE, Micros},
    v1::{Quantity, RequestSpendRequest, Spend},
};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::{tenant::*, world::*};

/// Each window as a file has it, and its length. The last is rolling.
const WINDOWS: [(&str, Micros); 4] = [
    ("per: hour", HOUR),
    ("per: day", DAY),
    ("per: total", Micros::MAX),
    ("rolling: 2h", 2 * HOUR),
];
const ROLLING: usize = 3;
/// How much longer than its length that rolling window may count a spend.
const ROLLING_SLACK: Micros = 2 * MINUTE;
const UNITS: [&str; 3] = ["limit: # USD", "quantity: # pieces", "count: #"];

struct Cap {
    per_agent: bool,
    window: usize,
    unit: usize,
    limit: i64,
    raise: (i64, Micros),
}

struct Paid {
    agent: usize,
    time: Micros,
    /// In each of `UNITS`.
    sizes: [i64; 3],
    refunded: i64,
    /// How many credits there had been.
    credits: usize,
    spend: Spend,
}

#[derive(Default)]
struct Model {
    caps: Vec<Cap>,
    history: Vec<Paid>,
    /// Each credit's amount and expiry.
    credits: Vec<(i64, Micros)>,
}

impl Model {
    fn fits(&self, agent: usize, sizes: [i64; 3], now: Micros, slack: Micros) -> bool {
        let fits_in = |cap: &Cap| {
            let length = WINDOWS[cap.window].1;
            let counts = |paid: &&Paid| {
                let in_window = if cap.window == ROLLING {
                    now - paid.time <= length + slack
                } else {
                    paid.time / length == now / length
                };
                in_window && (!cap.per_agent || paid.agent == agent)
            };
            let size =
                |paid: &Paid| paid.sizes[cap.unit] - if cap.unit == 0 { paid.refunded } else { 0 };
            let limit = if now < cap.raise.1 { cap.raise.0 } else { cap.limit };
            self.history.iter().filter(counts).map(size).sum::<i64>() + sizes[cap.unit] <= limit
        };
        self.caps.iter().all(fits_in) && (self.credits.is_empty() || sizes[0] <= self.balance(now))
    }

    /// Each spend, in turn, draws on the credits that it could see, the first to expire first.
    fn balance(&self, now: Micros) -> i64 {
        let mut credits = self.credits.clone();
        for paid in &self.history {
            let mut live: Vec<_> = credits[..paid.credits]
                .iter_mut()
                .filter(|(_, expiry)| paid.time < *expiry)
                .collect();
            live.sort_by_key(|(_, expiry)| *expiry);
            let mut owed = paid.sizes[0];
            for (left, _) in live {
                let drawn = owed.min(*left);
                (owed, *left) = (owed - drawn, *left - drawn);
            }
        }
        credits.iter().filter(|(_, expiry)| now < *expiry).map(|(left, _)| left).sum()
    }

    fn new_caps(&mut self, random: &mut StdRng, now: Micros) -> String {
        let mut source = String::from("refunds_restore_room: true\ncaps:");
        self.caps.clear();
        for (place, window) in
            [random.random_range(0..2), random.random_range(2..4), random.random_range(0..4)]
                .into_iter()
                .enumerate()
        {
            let unit = if place == 0 { 0 } else { random.random_range(0..3) };
            let limit = random.random_range(30..90) * [1, 3, 25, 1][window] / [1, 1, 12][unit];
            let raise = (
                limit + random.random_range(0..20),
                (now / MINUTE + random.random_range(0..300)) * MINUTE,
            );
            let cap =
                self.caps.push_mut(Cap { per_agent: random.random(), window, unit, limit, raise });
            let (scope, measure) =
                (if cap.per_agent { "agent" } else { "workspace" }, |size: i64| {
                    UNITS[unit].replace('#', &size.to_string())
                });
            let (to, until) = (
                measure(raise.0).split_once(": ").unwrap().1.to_owned(),
                jiff::Timestamp::from_microsecond(raise.1).unwrap(),
            );
            source += &format!(
                "\n- {{ scope: {scope}, {}, {}, raise: {{ to: {to}, until: {until} }} }}",
                WINDOWS[window].0,
                measure(limit)
            );
        }
        source
    }
}

async fn no_run_passes_a_cap_or_denies_with_room_left_and_a_backtest_agrees(world: &mut World) {
    for seed in 0..4 {
        let (mut random, mut model) = (StdRng::seed_from_u64(seed), Model::default());
        let mut tenant = world.tenant("").await;
        let mut policy = tenant.apply(&model.new_caps(&mut random, world.clock.now())).await;
        let lark = tenant.owner.create_agent(agent("lark")).await.credential;
        let mut verdicts = [0; 2];
        for step in 0..=250 {
            let now = world.clock.now();
            match if step == 250 { 0 } else { random.random_range(0..50) } {
                0..2 => {
                    let differences = tenant.backtest(&policy.source, policy.version).await.0;
                    assert_eq!(
                        differences.first().map(|changed| &changed.message),
                        None,
                        "seed {seed}, step {step}"
                    );
                    policy = tenant.apply(&model.new_caps(&mut random, now)).await;
                }
                2 => {
                    world.restart().await;
                    tenant = tenant.through(&world.url);
                }
                3..10 => world.pass(random.random_range(0..2 * HOUR)),
                10..14 if seed % 2 == 1 => {
                    let expiry = Some(now + random.random_range(1..6 * HOUR))
                        .filter(|_| random.random_bool(0.7));
                    let amount = random.random_range(40..140);
                    world
                        .operator()
                        .ok(credit(&tenant, &step.to_string(), &amount.to_string(), expiry))
                        .await;
                    model.credits.push((amount, expiry.unwrap_or(Micros::MAX)));
                }
                14..24 if !model.history.is_empty() => {
                    let index = model.history.len()
                        - 1
                        - random.random_range(0..model.history.len().min(4));
                    let paid = &mut model.history[index];
                    let part = random.random_range(0..=paid.sizes[0] - paid.refunded);
                    paid.spend = match paid.spend.state() {
                        State::Redeemed if random.random_bool(0.3) => {
                            paid.sizes = [0; 3];
                            tenant.executor.ok(fail(&paid.spend)).await
                        }
                        State::Redeemed => {
                            paid.sizes[0] = part;
                            tenant.executor.ok(settle(&paid.spend, &part.to_string())).await
                        }
                        State::Settled => {
                            paid.refunded += part;
                            tenant
                                .executor
                                .ok(refund(&paid.spend, &part.to_string(), &step.to_string()))
                                .await
                        }
                        _ => continue,
                    };
                }
                _ => {
                    let (agent, sizes) = (
                        random.random_range(0..2),
                        [random.random_range(1..30), random.random_range(1..30), 1],
                    );
                    let quantities =
                        vec![Quantity { value: sizes[1].to_string(), name: "pieces".into() }];
                    let caller = tenant.agent.with([&tenant.agent.credential, &lark][agent]);
                    let answer = caller
                        .ok(RequestSpendRequest { quantities, ..spend(&sizes[0].to_string()) })
                        .await;
                    let authorized = answer.state() == State::Authorized;
                    let right = if authorized {
                        model.fits(agent, sizes, now, 0)
                    } else {
                        !model.fits(agent, sizes, now, ROLLING_SLACK)
                    };
                    assert!(right, "seed {seed}, step {step}: {}", answer.message);
                    verdicts[usize::from(authorized)] += 1;
                    if authorized {
                        let (spend, credits) =
                            (tenant.executor.ok(redeem(&answer)).await, model.credits.len());
                        model.history.push(Paid {
                            agent,
                            time: now,
                            sizes,
                            refunded: 0,
                            credits,
                            spend,
                        });
                    }
                }
            }
        }
        assert!(
            verdicts.iter().all(|&times| times > 15),
            "seed {seed} tests too little: {verdicts:?}"
        );
        tenant.verify().await;
    }
}

on_both_stores!(no_run_passes_a_cap_or_denies_with_room_left_and_a_backtest_agrees,);

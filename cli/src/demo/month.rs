//! A month of invented spending, so that the demo's console has something to show.

use anyhow::Result;
use outlay_api::{
    State,
    time::{DAY, HOUR, Micros},
    v1::*,
};
use outlay_client::Client;
use outlay_runtime::Clock;
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::{Demo, OTHER_ACCOUNT, PAYEE, TOOL, redeem};

pub const LENGTH: Micros = 30 * DAY;
const APPROVER: &str = "approver@example.com";
const POLICY: &str = "\
caps:
  - { scope: agent, per: spend, limit: 400.00 USD }
  - { scope: agent, per: day, limit: 500.00 USD, alert_at: [80%] }
  - { scope: workspace, per: month, limit: 12000.00 USD, alert_at: [80%] }
review:
  - { above: 100.00 USD, by: approver }
";
/// An agent, its payee, that payee's destination, a memo, and the most that it asks for in cents.
const JOBS: [(&str, &str, &str, &str, i64); 3] = [
    ("marketing", PAYEE, super::LISTED_ACCOUNT, "Flyers for the spring campaign", 14_000),
    (
        "research",
        "Example Data Co",
        "acct_example_data",
        "Company records for this week's leads",
        3_000,
    ),
    ("office", "Example Supplies", "acct_example_supplies", "Paper and toner", 9_000),
];

/// Moves the clock from a month ago up to now.
pub async fn fill(demo: &Demo, clock: &Clock) -> Result<()> {
    let (owner, mut agents, mut random) = (&demo.owner, Vec::new(), StdRng::seed_from_u64(1));
    let invite = owner
        .call(AddMemberRequest { email: APPROVER.into(), role: Role::Approver.into() })
        .await?
        .invite;
    let approver = owner.with_credential(
        &owner.with_credential(&invite)?.call(LoginRequest::default()).await?.token,
    )?;
    for (name, payee, destination, ..) in JOBS {
        owner
            .call(AddPayeeRequest {
                name: payee.into(),
                destinations: vec![destination.into()],
                ..Default::default()
            })
            .await?;
        let created = owner
            .call(CreateAgentRequest {
                name: name.into(),
                tools: vec![TOOL.into()],
                ..Default::default()
            })
            .await?;
        agents.push(owner.with_credential(&created.key)?);
    }
    owner.call(ApplyPolicyRequest { source: POLICY.into(), base_version: None }).await?;

    let end = Clock::default().now();
    while clock.now() + 5 * HOUR < end {
        clock.set(clock.now() + random.random_range(HOUR..5 * HOUR));
        let job = random.random_range(..JOBS.len());
        let mut spend = ask(&agents, job, random.random_range(200..JOBS[job].4), "").await?;
        if let Some(card) = spend.card.take() {
            clock.set(clock.now() + random.random_range(0..HOUR / 4));
            spend = match random.random_ratio(4, 5) {
                true => {
                    approver
                        .call(ApproveSpendRequest {
                            id: spend.id,
                            card_digest: card.digest,
                            ..Default::default()
                        })
                        .await?
                }
                false => {
                    approver
                        .call(DeclineSpendRequest { id: spend.id, note: "Not this week.".into() })
                        .await?
                }
            };
        }
        if spend.state() == State::Authorized {
            demo.executor.call(redeem(&spend.id)).await?;
            demo.executor.call(SettleSpendRequest { id: spend.id, ..Default::default() }).await?;
        }
    }
    clock.set(end);
    // What needs attention: an unknown outcome, a denial and two cards.
    demo.executor.call(redeem(&ask(&agents, 1, 2_450, "").await?.id)).await?;
    for (job, cents, destination) in [(2, 95_000, ""), (2, 18_640, ""), (0, 8_900, OTHER_ACCOUNT)] {
        ask(&agents, job, cents, destination).await?;
    }
    Ok(())
}

async fn ask(agents: &[Client], job: usize, cents: i64, destination: &str) -> Result<Spend> {
    let (_, payee, _, memo, _) = JOBS[job];
    let request = RequestSpendRequest {
        idempotency_key: format!("{:032x}", rand::random::<u128>()),
        tool: TOOL.into(),
        amount: Some(Money {
            value: format!("{}.{:02}", cents / 100, cents % 100),
            currency: "USD".into(),
        }),
        payee: payee.into(),
        destination: destination.into(),
        memo: memo.into(),
        ..Default::default()
    };
    Ok(agents[job].call(request).await?)
}

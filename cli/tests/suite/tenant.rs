//! A workspace to test in, and short ways to call it.

use std::fmt::Debug;

use outlay_api::{
    Reason, Result, Rpc, State,
    time::{self, Micros},
    v1::*,
};
use outlay_client::{Client, Messages};
use outlay_proof::{Verified, VerifierKeys};
use outlay_rules::rehearsal::{Backtest, Difference, Period};

use crate::world::{World, eventually};

pub const OWNER: &str = "owner@example.com";
pub const SHOP: &str = "Print Shop";
pub const ACCOUNT: &str = "acct_listed";
pub const DAY_100: &str = "caps: [{ scope: agent, per: day, limit: 100 USD }]";
pub const REVIEW_ABOVE_10: &str =
    "caps: [{ scope: agent, per: day, limit: 100 USD }]\nreview: [{ above: 10 USD }]";

/// The agent `wren` has the tools `pay`, which the executor serves, and `own`, which is self-paid.
pub struct Tenant {
    pub id: String,
    pub owner: Caller,
    pub agent: Caller,
    pub executor: Caller,
}

#[derive(Clone)]
pub struct Caller {
    pub credential: String,
    client: Client,
}

impl Tenant {
    pub async fn create(url: &str, operator_key: &str, policy: &str) -> Self {
        let operator = Caller::new(url, operator_key);
        let created =
            operator.ok(CreateWorkspaceRequest { name: "Test".into(), owner: OWNER.into() }).await;
        let owner = operator.sign_in(&created.invite).await;
        owner
            .ok(AddPayeeRequest {
                name: SHOP.into(),
                destinations: vec![ACCOUNT.into()],
                ..Default::default()
            })
            .await;
        let executor = owner
            .ok(CreateExecutorRequest { name: "bank".into(), tools: vec!["pay".into()] })
            .await;
        let agent = owner.create_agent(agent("wren")).await;
        let tenant = Self { id: created.id, agent, executor: owner.with(&executor.key), owner };
        if !policy.is_empty() {
            tenant.apply(policy).await;
        }
        tenant
    }

    pub fn through(&self, url: &str) -> Self {
        let [owner, agent, executor] = [&self.owner, &self.agent, &self.executor]
            .map(|caller| Caller::new(url, &caller.credential));
        Self { id: self.id.clone(), owner, agent, executor }
    }

    pub async fn apply(&self, policy: &str) -> PolicyVersion {
        self.owner.ok(ApplyPolicyRequest { source: policy.into(), base_version: None }).await
    }

    pub async fn member(&self, email: &str, role: Role) -> Caller {
        let added =
            self.owner.ok(AddMemberRequest { email: email.into(), role: role.into() }).await;
        self.owner.sign_in(&added.invite).await
    }

    pub async fn set_role(&self, email: &str, role: Role) {
        self.owner.ok(SetMemberRoleRequest { email: email.into(), role: role.into() }).await;
    }

    pub async fn set_limits(&self, email: &str, limit: &str, tools: &[&str]) {
        let (approval_limits, tools) =
            (Vec::from_iter(spend(limit).amount), tools.iter().map(|&tool| tool.into()).collect());
        self.owner
            .ok(SetMemberLimitsRequest {
                email: email.into(),
                tools,
                approval_limits,
                any_tool: true,
                any_amount: false,
            })
            .await;
    }

    pub async fn mint(&self, world: &World, request: MintTokenRequest) -> Caller {
        let operator = world.operator();
        operator.with(
            &operator.ok(MintTokenRequest { workspace_id: self.id.clone(), ..request }).await.token,
        )
    }

    pub async fn ask(&self, amount: &str) -> Spend {
        self.agent.ok(spend(amount)).await
    }

    /// Asks, redeems and settles.
    pub async fn pay(&self, amount: &str) -> Spend {
        let held = self.ask(amount).await;
        self.executor.ok(redeem(&held)).await;
        self.executor.ok(settle(&held, "")).await
    }

    /// What a draft would change after one entry, and how many requests there were.
    pub async fn backtest(&self, draft: &str, after_sequence: i64) -> (Vec<Difference>, u64) {
        let open = |record: Record| (record.entry.unwrap(), record.details.unwrap_or_default());
        let changes = self
            .records(ListEntriesRequest {
                page_size: 3,
                ..entries(EntryFilter {
                    only: entry_filter::Kind::Changes.into(),
                    ..Default::default()
                })
            })
            .await;
        let mut backtest = Backtest::new(
            draft,
            changes.into_iter().map(open),
            Period { time: 0..Micros::MAX, after_sequence },
        )
        .unwrap();
        let entries = self.ledger().await.into_iter().map(open);
        (
            entries
                .filter_map(|(entry, details)| backtest.replay(entry, details).unwrap())
                .collect(),
            backtest.summary().decisions,
        )
    }

    pub async fn get(&self, spend: &Spend) -> Spend {
        self.owner.ok(GetSpendRequest { id: spend.id.clone() }).await
    }

    /// The used, held and left of the first cap.
    pub async fn usage(&self) -> [String; 3] {
        let Usage { used, held, left, .. } =
            self.owner.ok(ListUsageRequest::default()).await.usage.remove(0);
        [used, held, left]
    }

    pub async fn records(&self, mut request: ListEntriesRequest) -> Vec<Record> {
        let mut records = Vec::new();
        loop {
            let page = self.owner.ok(request.clone()).await;
            records.extend(page.records);
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                return records;
            }
        }
    }

    /// The sequences of the entries that match, read in small pages.
    pub async fn sequences(&self, filter: EntryFilter) -> Vec<i64> {
        let records = self.records(ListEntriesRequest { page_size: 7, ..entries(filter) }).await;
        records.into_iter().map(|record| record.entry.unwrap().sequence).collect()
    }

    pub async fn checkpoint(&self) -> Checkpoint {
        self.owner.ok(GetCheckpointRequest {}).await
    }

    pub async fn keys(&self) -> String {
        self.owner.ok(ListVerifierKeysRequest {}).await.keys.join("\n")
    }

    pub async fn export(&self, request: ExportLedgerRequest) -> String {
        let (mut pieces, mut text) = (self.owner.stream(request).await.unwrap(), String::new());
        while let Some(piece) = pieces.next().await.unwrap() {
            text += &piece.text;
        }
        text
    }

    /// Exports the whole ledger, and verifies and audits it.
    pub async fn verify(&self) -> Verified {
        let verified =
            verify(&self.export(Default::default()).await, &self.keys().await, &[]).unwrap();
        assert!(verified.is_audited);
        verified
    }

    pub async fn ledger(&self) -> Vec<Record> {
        self.records(ListEntriesRequest { page_size: 1000, ..Default::default() }).await
    }

    /// The state after each step in the ledger.
    pub async fn steps(&self) -> Vec<State> {
        let step = |record: Record| match record.entry?.fact? {
            entry::Fact::Step(step) => Some(step.spend?.state()),
            entry::Fact::Change(_) => None,
        };
        self.ledger().await.into_iter().filter_map(step).collect()
    }
}

impl Caller {
    pub fn new(url: &str, credential: &str) -> Self {
        Self { credential: credential.into(), client: Client::new(url, credential).unwrap() }
    }

    pub fn with(&self, credential: &str) -> Self {
        Self {
            credential: credential.into(),
            client: self.client.with_credential(credential).unwrap(),
        }
    }

    pub async fn call<R: Rpc>(&self, request: R) -> Result<R::Response> {
        self.client.call(request).await
    }

    pub async fn ok<R: Rpc>(&self, request: R) -> R::Response {
        self.call(request).await.unwrap_or_else(|refusal| panic!("{}: {refusal}", R::METHOD.path))
    }

    pub async fn refusal<R: Rpc>(&self, request: R) -> Refusal {
        self.call(request)
            .await
            .err()
            .unwrap_or_else(|| panic!("{} was not refused", R::METHOD.path))
    }

    pub async fn refused<R: Rpc>(&self, request: R) -> Reason {
        self.refusal(request).await.reason()
    }

    /// Calls as a well-behaved client does, again while the answer is "busy" or "unavailable".
    pub async fn retrying<R: Rpc + Clone>(&self, request: R) -> Result<R::Response> {
        eventually(async || {
            Some(self.call(request.clone()).await)
                .filter(|answer| !answer.as_ref().is_err_and(Refusal::is_retryable))
        })
        .await
    }

    pub async fn watch(&self, spend: &Spend) -> Messages<Spend> {
        self.client.stream(WatchSpendRequest { id: spend.id.clone(), steps_seen: 0 }).await.unwrap()
    }

    pub async fn stream<R: Rpc>(&self, request: R) -> Result<Messages<R::Response>> {
        self.client.stream(request).await
    }

    pub async fn sign_in(&self, invite: &str) -> Self {
        self.with(&self.with(invite).ok(LoginRequest::default()).await.token)
    }

    pub async fn create_agent(&self, request: CreateAgentRequest) -> Self {
        self.with(&self.ok(request).await.key)
    }
}

/// The error is the message that a user gets.
pub fn verify(export: &str, keys: &str, kept: &[&str]) -> Result<Verified, String> {
    let check = || {
        let keys = VerifierKeys::read(keys)?;
        let kept = kept
            .iter()
            .map(|note| Ok(("the kept one".into(), keys.open(note)?)))
            .collect::<anyhow::Result<Vec<_>>>()?;
        outlay_proof::verify_export(std::io::Cursor::new(export), &keys, &kept, |_| ())
    };
    check().map_err(|error| format!("{error:#}"))
}

pub fn entries(filter: EntryFilter) -> ListEntriesRequest {
    ListEntriesRequest { filter: Some(filter), ..Default::default() }
}

pub fn agent(name: &str) -> CreateAgentRequest {
    CreateAgentRequest {
        name: name.into(),
        tools: vec!["pay".into(), "own".into()],
        ..Default::default()
    }
}

/// A request with a new key. `amount` is in USD unless it names a currency.
pub fn spend(amount: &str) -> RequestSpendRequest {
    let (value, currency) = amount.split_once(' ').unwrap_or((amount, "USD"));
    RequestSpendRequest {
        idempotency_key: random_text(),
        tool: "pay".into(),
        amount: Some(Money { value: value.into(), currency: currency.into() }),
        payee: SHOP.into(),
        ..Default::default()
    }
}

pub fn self_paid(amount: &str) -> RequestSpendRequest {
    RequestSpendRequest { tool: "own".into(), ..spend(amount) }
}

pub fn spend_at(destination: &str, amount: &str) -> RequestSpendRequest {
    RequestSpendRequest { destination: destination.into(), ..spend(amount) }
}

pub fn approve(card: &Spend) -> ApproveSpendRequest {
    let card_digest = card.card.clone().unwrap_or_default().digest;
    ApproveSpendRequest { id: card.id.clone(), card_digest, ..Default::default() }
}

pub fn decline(card: &Spend) -> DeclineSpendRequest {
    DeclineSpendRequest { id: card.id.clone(), ..Default::default() }
}

pub fn redeem(spend: &Spend) -> RedeemSpendRequest {
    RedeemSpendRequest { id: spend.id.clone(), attempt_id: random_text(), ..Default::default() }
}

pub fn settle(spend: &Spend, amount: &str) -> SettleSpendRequest {
    SettleSpendRequest { id: spend.id.clone(), amount: amount.into(), ..Default::default() }
}

pub fn fail(spend: &Spend) -> FailSpendRequest {
    FailSpendRequest { id: spend.id.clone(), ..Default::default() }
}

pub fn refund(spend: &Spend, amount: &str, key: &str) -> RefundSpendRequest {
    RefundSpendRequest { id: spend.id.clone(), amount: amount.into(), idempotency_key: key.into() }
}

pub fn credit(
    tenant: &Tenant,
    key: &str,
    amount: &str,
    expiry: Option<Micros>,
) -> CreditBalanceRequest {
    let credit = Credit {
        idempotency_key: key.into(),
        amount: spend(amount).amount,
        expire_time: expiry.map(time::timestamp),
    };
    CreditBalanceRequest { workspace_id: tenant.id.clone(), credit: Some(credit) }
}

pub fn cancel(spend: &Spend) -> CancelSpendRequest {
    CancelSpendRequest { id: spend.id.clone(), only_pending: false }
}

pub fn outcome(spend: &Spend) -> (State, Reason) {
    (spend.state(), spend.reason())
}

pub fn count<T: PartialEq>(items: impl IntoIterator<Item = T>, wanted: T) -> usize {
    items.into_iter().filter(|item| *item == wanted).count()
}

/// The one call of a race that passed. The rest must have met the winner's state.
pub fn only_winner<T: Debug>(answers: Vec<Result<T>>) -> T {
    let mut winners = Vec::new();
    for answer in answers {
        match answer {
            Ok(winner) => winners.push(winner),
            Err(refusal) => assert_eq!(refusal.reason(), Reason::WrongState, "{refusal}"),
        }
    }
    assert_eq!(winners.len(), 1, "{winners:?}");
    winners.remove(0)
}

fn random_text() -> String {
    format!("{:032x}", rand::random::<u128>())
}

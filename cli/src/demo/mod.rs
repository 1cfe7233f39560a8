//! `outlay demo`: a narrated run. Every answer comes from a real server, over gRPC, and is checked.

mod month;

use anyhow::{Context, Result, ensure};
use outlay_api::{Reason, Refusal, State, v1::*, word};
use outlay_client::Client;
use outlay_counters::Counters;
use outlay_keys::Keys;
use outlay_ledger::Store;
use outlay_runtime::Clock;
use serde_json::json;
use tokio::net::TcpListener;

use crate::{
    output::Output,
    server::{DataFolder, Server, Settings},
};

const OWNER: &str = "owner@example.com";
const PAYEE: &str = "Example Print Shop";
const LISTED_ACCOUNT: &str = "PT50000201231234567890154";
const OTHER_ACCOUNT: &str = "GB33BUKB20201555555555";
const TOOL: &str = "pay_invoice";
const POLICY: &str = "\
caps:
  - { scope: agent, per: spend, limit: 15.00 USD }
  - { scope: agent, per: day, limit: 18.00 USD }
";

struct Demo {
    output: Output,
    owner: Client,
    agent: Client,
    executor: Client,
}

pub async fn run(output: Output, open: bool) -> Result<()> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let data = DataFolder { data: Some(folder.path().into()) };
    // Stopped, so that a run at midnight does not get a new day half-way.
    let clock = Clock::manual(Clock::default().now() - if open { month::LENGTH } else { 0 });
    let server = Server::start(Settings {
        port: TcpListener::bind("127.0.0.1:0").await?.into(),
        policy: Default::default(),
        gateway: Default::default(),
        provider: Default::default(),
        store: Store::sqlite(&data.database()?).await?,
        counters: Counters::in_memory(),
        keys: Keys::new(&outlay_keys::RootKey::generate())?,
        clock: clock.clone(),
    })?;
    let telling = async {
        let demo = Demo::set_up(&server, output).await?;
        demo.tell().await?;
        if !open {
            return demo
                .scene("To see its console: `outlay demo --open`. To run your own: `outlay up`.");
        }
        month::fill(&demo, &clock).await?;
        clock.release();
        let stop = crate::server::stop_signal()?;
        let code = demo.owner.call(CreateSignInCodeRequest::default()).await?.code;
        demo.scene(
            "The console has a month of invented spending. Ctrl-C stops it, and nothing is kept.",
        )?;
        crate::commands::sessions::open_console(output, &format!("{}/", server.url), &code)?;
        stop.cancelled().await;
        Ok(())
    };
    let told = telling.await;
    server.stop().await?;
    told
}

impl Demo {
    async fn set_up(server: &Server, output: Output) -> Result<Self> {
        let invite =
            server.create_first_workspace(OWNER).await?.context("the workspace is not new")?;
        let invitee = Client::new(&server.url, &invite)?;
        let owner = invitee.with_credential(&invitee.call(LoginRequest::default()).await?.token)?;
        let tools = vec![TOOL.to_owned()];
        let agent = owner
            .call(CreateAgentRequest {
                name: "wren".into(),
                tools: tools.clone(),
                ..Default::default()
            })
            .await?;
        let executor = owner.call(CreateExecutorRequest { name: "bank".into(), tools }).await?;
        owner
            .call(AddPayeeRequest {
                name: PAYEE.into(),
                destinations: vec![LISTED_ACCOUNT.into()],
                ..Default::default()
            })
            .await?;
        owner.call(ApplyPolicyRequest { source: POLICY.into(), base_version: None }).await?;
        let agent = owner.with_credential(&agent.key)?;
        let executor = owner.with_credential(&executor.key)?;
        let demo = Self { output, owner, agent, executor };
        demo.say(&format!("A temporary Outlay server is running at {}.", server.url))?;
        demo.say(&format!(
            "The agent wren may spend 15.00 USD at a time and 18.00 a day, at {PAYEE} only."
        ))?;
        demo.say(
            "It holds no payment credential: the executor bank does. No real money moves here.",
        )?;
        Ok(demo)
    }

    async fn tell(&self) -> Result<()> {
        self.scene("1. Wren asks for a small spend, and the executor pays it.")?;
        let small = self.ask("flyers", "4.50", PAYEE, "").await?;
        self.expect(&small, State::Authorized, Reason::WithinPolicy)?;
        self.pay(&small.id).await?;

        self.scene("2. It asks for more than the day has left.")?;
        self.expect(
            &self.ask("posters", "14.00", PAYEE, "").await?,
            State::Denied,
            Reason::OverCap,
        )?;

        self.scene("3. It tries to pay a stranger.")?;
        self.expect(
            &self.ask("gift", "2.00", "Totally Real Prizes", OTHER_ACCOUNT).await?,
            State::Denied,
            Reason::UnknownPayee,
        )?;

        self.scene("4. An invoice says that the print shop has a new bank account.")?;
        let card = self.ask("invoice", "9.00", PAYEE, OTHER_ACCOUNT).await?;
        self.expect(&card, State::Pending, Reason::ChangedDestination)?;
        let shown = card.card.clone().context("a pending spend has no card")?;
        shown.text.lines().try_for_each(|line| self.say(&format!("     | {line}")))?;
        let approve = ApproveSpendRequest {
            id: card.id.clone(),
            card_digest: shown.digest,
            ..Default::default()
        };

        self.scene("5. Wren tries to approve that itself.")?;
        self.expect_refusal(self.agent.call(approve.clone()).await, Reason::NotAllowed)?;

        self.scene("6. The owner rings the shop to check, and approves. The executor pays.")?;
        self.expect(&self.owner.call(approve.clone()).await?, State::Authorized, Reason::Approved)?;
        self.pay(&card.id).await?;

        self.scene("7. A second click pays nothing, and nor does a second redeem.")?;
        self.expect_refusal(self.owner.call(approve).await, Reason::WrongState)?;
        self.expect_refusal(self.executor.call(redeem(&card.id)).await, Reason::WrongState)?;

        self.scene("8. The ledger shows who allowed what.")?;
        for record in self.owner.call(ListEntriesRequest::default()).await?.records {
            let sequence = record.entry.as_ref().map_or(0, |entry| entry.sequence);
            let Record { actor, summary, .. } = &record;
            self.say(&format!("   {sequence:>2}  {actor}: {summary}"))?;
        }
        Ok(())
    }

    async fn ask(
        &self,
        key: &str,
        amount: &str,
        payee: &str,
        destination: &str,
    ) -> Result<Spend, Refusal> {
        let request = RequestSpendRequest {
            idempotency_key: key.into(),
            tool: TOOL.into(),
            amount: Some(Money { value: amount.into(), currency: "USD".into() }),
            payee: payee.into(),
            destination: destination.into(),
            ..Default::default()
        };
        self.agent.call(request).await
    }

    async fn pay(&self, id: &str) -> Result<()> {
        self.executor.call(redeem(id)).await?;
        let settled =
            self.executor.call(SettleSpendRequest { id: id.into(), ..Default::default() }).await?;
        self.expect(&settled, State::Settled, Reason::Paid)
    }

    fn expect(&self, spend: &Spend, state: State, reason: Reason) -> Result<()> {
        ensure!(
            (spend.state(), spend.reason()) == (state, reason),
            "expected {state:?}, and got {spend:?}"
        );
        let (state, sum) = (word(state.as_str_name()), spend.amount.clone().unwrap_or_default());
        self.say(&format!("   {state:<10}  {sum} to {}. {}", spend.payee, spend.message))
    }

    fn expect_refusal(&self, answer: Result<Spend, Refusal>, reason: Reason) -> Result<()> {
        let refusal =
            answer.err().with_context(|| format!("expected {reason:?}, and the call passed"))?;
        ensure!(refusal.reason() == reason, refusal);
        self.say(&format!("   {:<10}  {}", "refused", refusal.message))
    }

    fn scene(&self, title: &str) -> Result<()> {
        if !self.output.json {
            self.output.line("")?;
        }
        self.say(title)
    }

    fn say(&self, text: &str) -> Result<()> {
        Ok(self.output.either(&json!({ "text": text.trim() }), &[text.into()])?)
    }
}

fn redeem(id: &str) -> RedeemSpendRequest {
    RedeemSpendRequest {
        id: id.into(),
        attempt_id: format!("{:032x}", rand::random::<u128>()),
        preview: String::new(),
    }
}

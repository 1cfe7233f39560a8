//! Running a scenario file.

use std::collections::BTreeMap;

use outlay_api::{
    Reason, Refusal, Result,
    internal::VoteRequest,
    time::{DAY, SECOND},
    v1::*,
    word,
};

use super::{
    desk::{Desk, WORKSPACE},
    scenario_file::*,
};
use crate::{
    Caller, Config, Moment, Proposal,
    admin::{self, Edit, import::ROLES, members::Invitation},
    entry, money,
    spend::{self, Next, Request, Stored},
    window::Calendar,
    yaml,
};

const OWNER: &str = "owner@example.com";
const EXECUTOR: &str = "executor";
/// A Monday, and the first of its month and year.
const START: &str = "2029-01-01 12:00";
const REPEATS_MAX: u32 = 100_000;

/// How one scenario went. It stops at its first failure, which names the line.
pub struct Outcome {
    pub name: String,
    pub failure: Option<String>,
}

type Rule<'a> = &'a dyn Fn(&Config, &Stored, Moment) -> Next;

struct Run<'a> {
    file: &'a Scenarios,
    desk: Desk,
    spends: BTreeMap<String, Stored>,
    /// The spends that can still expire.
    open: Vec<String>,
    asked: u64,
}

impl Scenarios {
    /// Runs each scenario in a workspace of its own. A mistake in the set-up or the policy is an error.
    pub fn run(&self, policy: &str) -> Result<Vec<Outcome>> {
        let run = |scenario: &Scenario| {
            let mut run = Run::set_up(self, policy)?;
            let failure = scenario
                .steps
                .iter()
                .try_for_each(|step| yaml::on_line(step, |step| run.step(step)))
                .err();
            Ok(Outcome {
                name: scenario.name.clone(),
                failure: failure.map(|refusal| refusal.message),
            })
        };
        self.scenarios.iter().map(run).collect()
    }
}

impl<'a> Run<'a> {
    fn set_up(file: &'a Scenarios, policy: &str) -> Result<Self> {
        let mut run = Self {
            file,
            desk: Desk::default(),
            spends: BTreeMap::new(),
            open: Vec::new(),
            asked: 0,
        };
        let owner = Caller::member(OWNER, Role::Owner);
        let invite = |email: &str| Invitation { member_id: email.to_lowercase(), digest: [0; 32] };
        let workspace = CreateWorkspaceRequest { name: "scenario".into(), owner: OWNER.into() };
        run.edit(|config| admin::workspaces::create(config, &owner, &workspace, &invite(OWNER)))?;
        for member in &file.members {
            yaml::on_line(member, |MemberSpec { email, role }| {
                let request = AddMemberRequest {
                    email: email.clone(),
                    role: yaml::choose("role", role, &ROLES)?.into(),
                };
                run.edit(|config| admin::members::add(config, &owner, &request, &invite(email)))
            })?;
        }
        for agent in &file.agents {
            yaml::on_line(agent, |AgentSpec { name, tools, sponsor, team }| {
                let name = name.clone();
                let tools = tools.clone();
                let sponsor = sponsor.clone();
                let team = team.clone();
                let request = CreateAgentRequest { name, tools, sponsor, team, self_settle: false };
                run.edit(|config| admin::agents::create(config, &owner, &request, &[0; 32]))
            })?;
        }
        for payee in &file.payees {
            yaml::on_line(payee, |PayeeSpec { name, destinations, aliases, agents }| {
                let name = name.clone();
                let destinations = destinations.clone();
                let aliases = aliases.clone();
                let agents = agents.clone();
                let request = AddPayeeRequest { name, destinations, aliases, agents };
                run.edit(|config| admin::payees::add(config, &owner, &request))
            })?;
        }
        let tools = file
            .agents
            .iter()
            .flat_map(|agent| &agent.value.tools)
            .filter(|tool| !file.self_paid_tools.contains(tool));
        let executor =
            CreateExecutorRequest { name: EXECUTOR.into(), tools: tools.cloned().collect() };
        if !executor.tools.is_empty() {
            run.edit(|config| admin::executors::create(config, &owner, &executor, &[0; 32]))?;
        }
        let apply = ApplyPolicyRequest { source: policy.into(), base_version: None };
        run.edit(|config| admin::policy::apply(config, &owner, &apply, 0))?;
        Ok(run)
    }

    fn step(&mut self, step: &StepSpec) -> Result<()> {
        let acts = [
            &step.ask,
            &step.approve,
            &step.decline,
            &step.cancel,
            &step.settle,
            &step.fail,
            &step.refund,
        ];
        match acts.into_iter().flatten().count() {
            0 if step.expect.is_none() && (step.at.is_some() || step.after.is_some()) => {
                return self.move_clock(step);
            }
            1 => self.move_clock(step)?,
            _ => {
                return Err(Refusal::invalid(
                    "step",
                    "give it one of `ask`, `approve`, `decline`, `cancel`, `settle`, `fail` and `refund`",
                ));
            }
        }
        let repeats =
            Some(step.repeat.unwrap_or(1)).filter(|repeats| (1..=REPEATS_MAX).contains(repeats));
        for _ in 0..repeats
            .ok_or_else(|| Refusal::invalid("repeat", format!("give 1 to {REPEATS_MAX}")))?
        {
            let answer = self.act(step);
            check(step, answer)?;
        }
        Ok(())
    }

    fn move_clock(&mut self, step: &StepSpec) -> Result<()> {
        let calendar = Calendar::new(self.desk.config.policy.terms.calendar.as_ref())?;
        let before = self.desk.totals.time();
        let at = step.at.as_deref().or((before == 0).then_some(START));
        let mut now = at.map_or(Ok(before), |at| calendar.read_time("at", at))?;
        now += step
            .after
            .as_deref()
            .map_or(Ok(0), |length| yaml::seconds("after", length, 0..=3660 * DAY))?
            * SECOND;
        if now < before {
            return Err(Refusal::invalid("at", "the clock cannot go back"));
        }
        self.desk.totals.advance(now)?;
        for name in if now > before { std::mem::take(&mut self.open) } else { Vec::new() } {
            self.advance(&name, |_, _, _| Ok(None))?;
            self.open.extend(self.spends.get(&name).and_then(Stored::due).map(|_| name));
        }
        Ok(())
    }

    fn act(&mut self, step: &StepSpec) -> Result<Spend> {
        let executor = Caller::Executor { name: EXECUTOR.into(), minted: false };
        let by = self.desk.config.member_by_email("by", step.by.as_deref().unwrap_or(OWNER))?;
        let member = Caller::member(&by.member.id, by.member.role());
        if let Some(name) = step.approve.as_ref().or(step.decline.as_ref()) {
            return self.advance(name, |config, stored, moment| {
                let vote = VoteRequest {
                    approve: step.approve.is_some(),
                    card_digest: stored.card_digest(),
                    ..VoteRequest::default()
                };
                spend::vote(config, &member, stored, &vote, moment)
            });
        } else if let Some(name) = &step.cancel {
            return self.advance(name, |config, stored, moment| {
                spend::cancel(config, &member, stored, &Default::default(), moment)
            });
        } else if let Some(name) = &step.refund {
            self.asked += 1;
            let refund = RefundSpendRequest {
                amount: step.amount.clone(),
                idempotency_key: self.asked.to_string(),
                id: String::new(),
            };
            return self.advance(name, |config, stored, moment| {
                spend::refund(config, &executor, stored, &refund, moment)
            });
        } else if let Some(name) = step.settle.as_ref().or(step.fail.as_ref()) {
            let redeem =
                RedeemSpendRequest { attempt_id: "the only attempt".into(), ..Default::default() };
            self.advance(name, |config, stored, moment| {
                spend::redeem(config, &executor, stored, &redeem, moment)
            })?;
            let settle = SettleSpendRequest {
                amount: step.amount.clone(),
                quantities: quantities(step)?,
                ..Default::default()
            };
            return self.advance(name, |config, stored, moment| match step.settle {
                Some(_) => spend::settle(config, &executor, stored, &settle, moment),
                None => spend::fail(config, &executor, stored, &Default::default(), moment),
            });
        }
        self.ask(step)
    }

    /// The first agent, its first tool and the first payee are the defaults.
    fn ask(&mut self, step: &StepSpec) -> Result<Spend> {
        let first_agent = self.file.agents.first().map(|agent| &agent.value.name);
        let agent = self
            .desk
            .config
            .agent(step.agent.as_ref().or(first_agent).map_or("", |name| name))?
            .agent
            .name
            .clone();
        let listed =
            self.file.agents.iter().find(|listed| listed.value.name.eq_ignore_ascii_case(&agent));
        self.asked += 1;
        let request = Request::read(&RequestSpendRequest {
            idempotency_key: self.asked.to_string(),
            tool: step
                .tool
                .as_ref()
                .or(listed.and_then(|listed| listed.value.tools.first()))
                .cloned()
                .unwrap_or_default(),
            amount: Some(money::parse_with_currency(
                "ask",
                step.ask.as_deref().unwrap_or_default(),
            )?),
            payee: step
                .payee
                .as_ref()
                .or(self.file.payees.first().map(|payee| &payee.value.name))
                .cloned()
                .unwrap_or_default(),
            destination: step.destination.clone(),
            reference: step.reference.clone(),
            arguments: step.arguments.as_ref().map(ToString::to_string).unwrap_or_default(),
            quantities: quantities(step)?,
            ..Default::default()
        })?;
        let id = request.spend_id(WORKSPACE, &agent);
        let name = step
            .name
            .clone()
            .filter(|name| !self.spends.contains_key(name))
            .unwrap_or(id.to_string());
        let caller = Caller::agent(&self.desk.config, agent, false)?;
        let entries = self.desk.confirm(|config, moment| {
            spend::decide(config, &caller, id, &request, moment).map(Some)
        })?;
        self.open.push(name.clone());
        self.commit(&name, entries)
    }

    /// Runs a command on a named spend, after its lapse if it has lapsed.
    fn advance(
        &mut self,
        name: &str,
        command: impl Fn(&Config, &Stored, Moment) -> Next,
    ) -> Result<Spend> {
        let lapse = |config: &Config, stored: &Stored, moment: Moment| {
            spend::lapse(config, stored, moment.now)
        };
        let mut spend = Spend::default();
        let rules: [Rule; 2] = [&lapse, &command];
        for rule in rules {
            let stored = self.spends.get(name).ok_or_else(|| {
                Refusal::invalid("step", format!("no earlier step has `name: {name}`"))
            })?;
            let entries = self.desk.confirm(|config, moment| rule(config, stored, moment))?;
            spend = self.commit(name, entries)?;
        }
        Ok(spend)
    }

    fn edit<T>(&mut self, rule: impl Fn(&Config) -> Result<Edit<T>>) -> Result<()> {
        let entries = self.desk.confirm(|config, moment| {
            Ok(Some(Proposal::new(rule(config)?.drafts, 0, moment.now)))
        })?;
        self.commit("", entries).map(drop)
    }

    fn commit(&mut self, name: &str, entries: Vec<(Entry, Details)>) -> Result<Spend> {
        for (mut entry, details) in entries {
            entry.sequence = self.desk.config.version + 1;
            if let Some(step) = entry::step(&entry) {
                self.desk.add(step)?;
                let stored = Stored::after(self.spends.remove(name), entry, details)?;
                self.spends.insert(name.into(), stored.trusted());
            } else {
                self.desk.apply(&entry, details)?;
            }
        }
        Ok(self.spends.get(name).map(|stored| stored.parts().0.clone()).unwrap_or_default())
    }
}

fn quantities(step: &StepSpec) -> Result<Vec<Quantity>> {
    step.quantities.iter().map(|text| money::parse_quantity("quantities", text)).collect()
}

/// A request must say what it expects. Any other step is expected not to be refused.
fn check(step: &StepSpec, answer: Result<Spend>) -> Result<()> {
    let (state, reason, message) = match answer {
        Ok(spend) => (word(spend.state().as_str_name()), spend.reason(), spend.message),
        Err(refusal) => ("refused".into(), refusal.reason(), refusal.message),
    };
    let state_holds = match &step.expect {
        Some(expected) => expected.eq_ignore_ascii_case(&state),
        None if step.ask.is_some() => {
            return Err(Refusal::invalid("expect", format!("it is missing; this step is {state}")));
        }
        None => state != "refused",
    };
    if state_holds
        && step
            .reason
            .as_ref()
            .is_none_or(|expected| expected.eq_ignore_ascii_case(reason.as_str_name()))
    {
        return Ok(());
    }
    let expected = [step.expect.as_deref().or(Some("no refusal")), step.reason.as_deref()]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(", ");
    Err(Refusal::new(
        Reason::InvalidInput,
        format!("expected {expected}; got {state}, {}: {message}", reason.as_str_name()),
    ))
}

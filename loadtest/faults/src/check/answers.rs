//! Holds each answer that a client got against the ledger, and against the other answers.

use std::collections::{HashMap, HashSet};

use outlay_api::State;
use sha2::{Digest, Sha256};

use super::{Violation, Violations, ledger::Ledger};
use crate::{
    history::{Answer, History, Operation, attempt_id},
    workload::agent_name,
};

pub fn compare(history: &History, ledger: &Ledger, violations: &mut Violations) {
    nothing_is_lost(history, ledger, violations);
    nothing_is_paid_twice(history, ledger, violations);
    blocks_hold(history, violations);
    for (operation, refusal) in &history.surprises {
        violations.add(Violation::UnexplainedRefusal, format!("{operation:?}: {refusal}"));
    }
}

fn nothing_is_lost(history: &History, ledger: &Ledger, violations: &mut Violations) {
    let mut lost = |case| violations.add(Violation::AnswerLost, case);
    for answer @ Answer { order, standing, .. } in &history.answers {
        let story = ledger.spends.get(&answer.id).filter(|story| {
            story.arguments == order.arguments() && story.agent == agent_name(order.agent)
        });
        let recorded =
            story.and_then(|story| story.steps.get(usize::try_from(answer.steps - 1).ok()?));
        if recorded != Some(standing) || standing.amount != order.amount {
            lost(format!("{}; the ledger has {recorded:?}", told(answer)));
        }
    }
    for (version, limits) in &history.policies {
        if ledger.policies.get(version) != Some(limits) {
            lost(format!("policy {version} was to be {limits:?}"));
        }
    }
    let mut blocks = HashMap::<_, usize>::new();
    history
        .blocks
        .iter()
        .for_each(|block| *blocks.entry(agent_name(block.agent)).or_default() += 1);
    for (agent, returned) in blocks {
        let recorded = ledger.agents.get(&agent).map_or(0, |blocks| blocks.count);
        if recorded < returned {
            lost(format!("{returned} blocks of {agent} returned; the ledger has {recorded}"));
        }
    }
}

fn nothing_is_paid_twice(history: &History, ledger: &Ledger, violations: &mut Violations) {
    let mut twice = |case| violations.add(Violation::PaidTwice, case);
    let mut orders = HashSet::new();
    for story in ledger.spends.values().filter(|story| !orders.insert(&story.arguments)) {
        twice(format!("{} has a second spend", story.arguments));
    }
    let (mut announced, mut payers) = (HashSet::new(), HashMap::new());
    for answer in &history.answers {
        // An agent that pays by itself does so on any answer that is not marked as a replay.
        let is_request = matches!(answer.operation, Operation::Request | Operation::Replay);
        if is_request && !answer.replayed && !announced.insert(answer.order.number) {
            twice(format!("{}, as new for the second time", told(answer)));
        }
        let Some(attempt) = answer.attempt else { continue };
        let digest = Sha256::digest(attempt_id(attempt));
        let recorded = ledger.spends.get(&answer.id).map(|story| story.attempt_digest.as_slice());
        if *payers.entry(answer.order.number).or_insert(attempt) != attempt
            || recorded
                .is_some_and(|recorded| !recorded.is_empty() && recorded != digest.as_slice())
        {
            twice(format!("{}, though another attempt redeemed it", told(answer)));
        }
    }
}

/// By the clients' own clock, so it does not rest on the order that the ledger chose.
fn blocks_hold(history: &History, violations: &mut Violations) {
    let mut blocks = HashMap::<_, Vec<_>>::new();
    history.blocks.iter().for_each(|block| blocks.entry(block.agent).or_default().push(block));
    for answer in &history.answers {
        let lets_pay = matches!(answer.standing.state, State::Authorized | State::Redeemed);
        let mut blocks = blocks.get(&answer.order.agent).into_iter().flatten();
        if lets_pay && blocks.any(|block| block.from < answer.sent && answer.received < block.until)
        {
            let case = format!("{}, after its agent's block had returned", told(answer));
            violations.add(Violation::AuthorizedAfterBlock, case);
        }
    }
}

fn told(Answer { operation, id, steps, standing, .. }: &Answer) -> String {
    format!("{operation:?} was told that step {steps} of {id} is {standing:?}")
}

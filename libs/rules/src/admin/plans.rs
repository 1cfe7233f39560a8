//! Plans and prepaid credit, which only the operator changes.
//!
//! Named plans, and which workspace is on which, are entries in the operator's own ledger. Each
//! workspace gets a copy of its plan in its ledger, so that no decision reads two workspaces.

use outlay_api::{
    Reason, Refusal, Result, WorkspaceId,
    time::{self, Micros},
    v1::{
        ApplyPlanRequest, AssignPlanRequest, Assignment, Credit, ListPlansRequest,
        ListPlansResponse, Plan,
        change::{Action, Subject},
    },
};

use super::Edit;
use crate::{
    Caller, Config, Draft,
    config::not_found,
    money::{self, AMOUNT_MAX},
    page,
    policy::file,
    text,
};

/// A plan's caps are few, and each is one more meter for every spend under it.
const CAPS_MAX: usize = 50;

pub fn apply(
    operators: &Config,
    caller: &Caller,
    request: &ApplyPlanRequest,
) -> Result<Edit<Plan>> {
    let plan = file::parse_plan(text::name("name", &request.name)?, &request.source)?;
    if plan.caps.len() > CAPS_MAX {
        return Err(Refusal::invalid("plan", format!("it may have at most {CAPS_MAX} caps")));
    }
    Ok(match operators.plans.get(&plan.name) {
        Some(known) if *known == plan => Edit::unchanged(plan),
        known => Edit::new(
            Draft::change(
                caller.actor(),
                action(known.is_some()),
                Subject::NamedPlan(plan.clone()),
            ),
            plan,
        ),
    })
}

pub fn list(operators: &Config, request: &ListPlansRequest) -> Result<ListPlansResponse> {
    let (plans, next_page_token) =
        page::of_map(&operators.plans, (request.page_size, &request.page_token), |plan| {
            Some(plan.clone())
        })?;
    Ok(ListPlansResponse { plans, next_page_token })
}

pub fn assign(
    operators: &Config,
    caller: &Caller,
    workspace: WorkspaceId,
    request: &AssignPlanRequest,
) -> Result<Edit<()>> {
    let plan = request.plan.trim().to_lowercase();
    if !plan.is_empty() && !operators.plans.contains_key(&plan) {
        return Err(not_found("plan", &plan));
    }
    let billing_day =
        if request.billing_day == 0 { 0 } else { file::billing_day(request.billing_day)? };
    let assignment = Assignment { workspace_id: workspace.to_string(), plan, billing_day };
    Ok(Edit::new(
        Draft::change(caller.actor(), Action::Updated, Subject::Assignment(assignment)),
        (),
    ))
}

/// The workspaces on a plan.
pub fn workspaces(operators: &Config, plan: &str) -> Result<Vec<WorkspaceId>> {
    operators
        .assignments
        .values()
        .filter(|assignment| assignment.plan == plan)
        .map(|assignment| assignment.workspace_id.parse())
        .collect()
}

/// The copy of its plan that a workspace should have.
pub fn copy_for(operators: &Config, workspace: WorkspaceId) -> Plan {
    let assignment = operators.assignments.get(&workspace.to_string()).cloned().unwrap_or_default();
    let mut plan = Plan {
        version: operators.version,
        ..operators.plans.get(&assignment.plan).cloned().unwrap_or_default()
    };
    if let Some(calendar) = plan.calendar.as_mut().filter(|_| assignment.billing_day != 0) {
        calendar.billing_day = assignment.billing_day;
    }
    plan
}

/// Of copies that race, the one made from the later version stays.
pub fn receive(config: &Config, caller: &Caller, plan: &Plan) -> Result<Edit<Plan>> {
    config.check_exists()?;
    let held = &config.policy.allowance.plan;
    if plan.version <= held.version {
        return Ok(Edit::unchanged(held.clone()));
    }
    let action = if plan.name.is_empty() { Action::Removed } else { action(!held.name.is_empty()) };
    Ok(Edit::new(Draft::change(caller.actor(), action, Subject::Plan(plan.clone())), plan.clone()))
}

pub fn credit(
    config: &Config,
    caller: &Caller,
    asked: &Credit,
    now: Micros,
) -> Result<Edit<Credit>> {
    config.check_exists()?;
    let idempotency_key = text::key("idempotency_key", &asked.idempotency_key)?.into();
    let sum = money::read("amount", asked.amount.as_ref())?;
    let credit = Credit {
        idempotency_key,
        amount: Some(sum.clone()),
        expire_time: asked.expire_time.map(|end| time::timestamp(time::micros(end))),
    };
    match config.credits.get(&credit.idempotency_key) {
        Some(made) if *made == credit => return Ok(Edit::unchanged(credit)),
        Some(made) => {
            let message = format!(
                "This key names a credit of {} with other terms. Use a new key.",
                made.amount.clone().unwrap_or_default()
            );
            return Err(Refusal::new(Reason::IdempotencyConflict, message));
        }
        None => config.policy.check_currency(&sum.currency)?,
    }
    let so_far =
        config.policy.allowance.balances.get(&sum.currency).map_or(0, |credits| credits.total);
    if so_far + money::amount(Some(&sum))? > AMOUNT_MAX {
        return Err(Refusal::invalid(
            "amount",
            "a workspace's credits in one currency may add up to at most 1000000000000",
        ));
    } else if credit.expire_time.is_some_and(|end| time::micros(end) <= now) {
        return Err(Refusal::invalid("expire_time", "it has passed; give a later time, or none"));
    }
    Ok(Edit::new(
        Draft::change(caller.actor(), Action::Created, Subject::Credit(credit.clone())),
        credit,
    ))
}

fn action(exists: bool) -> Action {
    if exists { Action::Updated } else { Action::Created }
}

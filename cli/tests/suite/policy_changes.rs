//! Changing the policy safely: versions, a second person, incidents and backtests.

use outlay_api::{Reason, State, v1::*};
use outlay_api::{
    time::{self, DAY, HOUR},
    v1::{get_policy_request::Which, incident::Status},
};

use crate::{tenant::*, world::*};

const GUARDED: &str = "loosening_needs_second_person: true
caps:
  - { scope: agent, per: day, limit: 100 USD }
  - { scope: agent, name: wren, per: day, limit: 50 USD }
review:
  - { above: 10 USD }
";

fn apply(source: &str) -> ApplyPolicyRequest {
    ApplyPolicyRequest { source: source.into(), base_version: None }
}

async fn each_version_keeps_its_file_and_author(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    let ana = tenant.member("ana@example.com", Role::Admin).await;
    let second = ana.ok(apply("caps: []")).await;
    let versions = tenant.owner.ok(ListPolicyVersionsRequest::default()).await.versions;
    assert_eq!(
        versions.iter().map(|policy| (policy.version, &*policy.author)).collect::<Vec<_>>(),
        [(7, OWNER), (second.version, "ana@example.com")]
    );
    let earlier = |version| GetPolicyRequest { which: Some(Which::Version(version)) };
    assert_eq!(ana.ok(earlier(7)).await.source, DAY_100);
    for version in [i64::MIN, 0, 6, 99] {
        assert_eq!(ana.refused(earlier(version)).await, Reason::NotFound);
    }
}

async fn only_a_change_that_may_allow_more_waits_for_a_second_person(world: &mut World) {
    let tenant = world.tenant(GUARDED).await;
    let cap = |cap: &str| GUARDED.replace("caps:\n", &format!("caps:\n  - {{ {cap} }}\n"));
    for looser in [
        GUARDED.replace("100 USD", "101 USD"),
        GUARDED.replace("100 USD", "100 USD, raise: { to: 200 USD, until: 2028-02-01 }"),
        GUARDED.replace("per: day, limit: 100", "per: hour, limit: 100"),
        GUARDED.replace("limit: 100 USD", "tools: [pay], limit: 100 USD"),
        GUARDED.replace("name: wren", "name: lark"),
        GUARDED.replace("above: 10", "above: 11"),
        GUARDED.replace("10 USD }", "10 USD, by: approver }"),
        GUARDED.replace("true", "false"),
        cap("scope: agent, name: lark, per: day, limit: 101 USD"),
        cap("scope: agent, per: day, limit: 1 EUR"),
        format!("{GUARDED}  - {{ above: 1000 EUR }}"),
        format!("{GUARDED}unknown_payee: review"),
        format!("{GUARDED}tools_without_payee: [pay]"),
        format!("{GUARDED}refunds_restore_room: true"),
        format!("{GUARDED}overage_tolerance: 1%"),
    ] {
        assert!(!tenant.apply(&looser).await.loosens.is_empty(), "{looser}");
    }
    assert_eq!(tenant.owner.ok(GetPolicyRequest::default()).await.source, GUARDED);

    let mut tighter = cap("scope: workspace, per: month, limit: 500 USD")
        .replace("100 USD", "99 USD")
        .replace("above: 10", "above: 9");
    tighter += "  - { tools: [own], always: true }\n# A comment";
    assert_eq!(tenant.apply(&tighter).await.loosens, [""; 0]);
    assert_eq!(
        tenant.owner.refused(GetPolicyRequest { which: Some(Which::Proposed(true)) }).await,
        Reason::NotFound
    );
}

async fn the_second_person_is_another_admin_who_was_there_and_confirms_what_they_read(
    world: &mut World,
) {
    let tenant = world.tenant(GUARDED).await;
    let (ana, bo) = (
        tenant.member("ana@example.com", Role::Admin).await,
        tenant.member("bo@example.com", Role::Approver).await,
    );
    let read = ConfirmPolicyRequest {
        version: tenant.apply(&GUARDED.replace("50 USD", "60 USD")).await.version,
    };
    let proposed = tenant.apply(&GUARDED.replace("50 USD", "70 USD")).await;
    assert_eq!(
        proposed.loosens,
        ["It raises or removes the cap of 50.00 USD per day for agent wren."]
    );
    assert_eq!(ana.refused(read).await, Reason::StaleVersion);
    let confirm = ConfirmPolicyRequest { version: proposed.version };
    for caller in [&tenant.owner, &bo, &tenant.member("new@example.com", Role::Owner).await] {
        assert_eq!(caller.refused(confirm).await, Reason::NotAllowed);
    }
    assert_eq!(tenant.ask("70").await.state(), State::Denied);
    ana.ok(confirm).await;
    let in_force = ana.ok(GetPolicyRequest::default()).await;
    assert_eq!((&*in_force.author, &*in_force.confirmer), (OWNER, "ana@example.com"));
    assert_eq!(tenant.ask("70").await.state(), State::Pending);
}

async fn a_condition_is_checked_when_applied_and_denies_naming_what_is_missing(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    let with = |expression: &str| {
        format!(
            "{DAY_100}\nconditions:\n  - {{ name: c, arguments: {{ category: string }}, deny_when: '{expression}' }}"
        )
    };
    let deep = format!("{}true{}", "(".repeat(5000), ")".repeat(5000));
    for broken in [
        "context.arguments.categroy == \"x\"",
        "context.arguments.category > 3",
        "context.payee",
        "1 +",
        "true }; permit (principal, action, resource) when { true",
        &deep,
    ] {
        let refusal = tenant.owner.refusal(apply(&with(broken))).await;
        assert!(refusal.message.starts_with("policy, line 3: condition c: "), "{refusal}");
    }
    let misspelt = tenant
        .apply(&with("context.agent == \"Wern\"").replace("scope: agent", "scope: team"))
        .await
        .warnings;
    assert!(
        misspelt[0].contains("\"wern\"") && misspelt[1].contains("no team, such as wren"),
        "{misspelt:?}"
    );
    let source = with("context.arguments.category == \"x\"");
    assert_eq!(
        tenant.member("ana@example.com", Role::Admin).await.refused(apply(&source)).await,
        Reason::NotAllowed
    );
    tenant.apply(&source).await;
    let denied = tenant.ask("1").await;
    assert!(
        denied.reason() == Reason::ConditionFailed
            && denied.message.contains("`category` is missing"),
        "{}",
        denied.message
    );
}

async fn a_policy_that_would_repeat_a_fixed_incident_gets_a_warning(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    tenant.pay("40").await;
    let mistake = tenant.pay("45").await;
    tenant.pay("15").await;
    let flag = ReportIncidentRequest { id: mistake.id.clone(), ..Default::default() };
    assert_eq!(tenant.owner.refused(flag.clone()).await, Reason::InvalidInput);
    tenant.owner.ok(ReportIncidentRequest { symptom: "Paid twice".into(), ..flag.clone() }).await;
    world.pass(3 * DAY);
    assert_eq!(
        tenant.apply(&DAY_100.replace("100", "101")).await.warnings,
        [""; 0],
        "it is still open"
    );

    tenant
        .owner
        .ok(ReportIncidentRequest {
            fix: "A lower cap".into(),
            status: Status::Fixed.into(),
            ..flag
        })
        .await;
    let incident = tenant.owner.ok(ListIncidentsRequest::default()).await.incidents.remove(0);
    assert_eq!(
        (incident.status(), &*incident.symptom, &*incident.fix),
        (Status::Fixed, "Paid twice", "A lower cap")
    );
    assert_eq!(
        count(tenant.ledger().await.iter().map(|record| record.summary.contains("incident")), true),
        2
    );
    for (policy, warns) in [
        (DAY_100.replace("100", "84"), false),
        (DAY_100.replace("100", "85"), true),
        (REVIEW_ABOVE_10.into(), false),
        (format!("{DAY_100}\nreview: [{{ above: 84 USD, scope: payee, per: week }}]"), false),
        (format!("{DAY_100}\nreview: [{{ above: 85 USD, scope: payee, per: week }}]"), true),
    ] {
        let warning =
            format!("It would authorize {} again, a fixed incident: \"Paid twice\"", mistake.id);
        assert_eq!(
            tenant.apply(&policy).await.warnings,
            Vec::from_iter(warns.then_some(warning)),
            "{policy}"
        );
    }
}

async fn a_backtest_follows_running_caps_through_what_would_have_changed(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    for amount in ["70", "25", "20", "5"] {
        tenant.agent.ok(self_paid(amount)).await;
    }
    let changes = async |draft: &str, after| {
        let differences = tenant.backtest(draft, after).await.0.into_iter();
        differences
            .map(|changed| (changed.spend.amount.unwrap().value, changed.state.unwrap()))
            .collect::<Vec<_>>()
    };
    let (denied, authorized) = (
        |sum: &str| (sum.to_owned(), State::Denied),
        |sum: &str| (sum.to_owned(), State::Authorized),
    );
    assert_eq!(
        changes(&DAY_100.replace("100", "45"), 0).await,
        [denied("70.00"), authorized("20.00"), denied("5.00")]
    );
    assert_eq!(
        changes(&DAY_100.replace("100", "45"), 8).await,
        [denied("25.00"), denied("5.00")],
        "what came before counts as it was"
    );
    assert_eq!(
        changes(&DAY_100.replace("100", "115"), 0).await,
        [authorized("20.00"), denied("5.00")]
    );
    assert_eq!(
        changes(&REVIEW_ABOVE_10.replace("10 USD", "50 USD"), 0).await,
        [("70.00".into(), State::Pending)]
    );
}

async fn a_backtest_of_the_live_policy_reproduces_every_kind_of_decision(world: &mut World) {
    let policy = "time_zone: Asia/Tokyo
unknown_payee: review
caps: [{ scope: agent, per: day, limit: 200 USD }, { scope: agent, per: spend, limit: 90 USD }]
review: [{ above: 30 USD }, { above: 100 USD, scope: payee, rolling: 2h }]
conditions: [{ name: c, arguments: { bad: boolean? }, deny_when: context.arguments has bad }]";
    let (tenant, operator) = (world.tenant(DAY_100).await, world.operator());
    tenant.pay("20").await;
    let version = tenant.apply(policy).await.version;
    tenant
        .owner
        .ok(AddPayeeRequest {
            name: SHOP.into(),
            aliases: vec!["Printers".into()],
            ..Default::default()
        })
        .await;
    let expire_time = Some(time::timestamp(world.clock.now() + HOUR));
    tenant
        .owner
        .ok(CreateGrantRequest {
            payee: SHOP.into(),
            limit: spend("40").amount,
            expire_time,
            ..Default::default()
        })
        .await;

    let mut reasons = Vec::new();
    let mut ask = async |request: RequestSpendRequest| {
        let answer = tenant.agent.ok(request).await;
        reasons.push(answer.reason());
        answer
    };
    ask(spend("35")).await;
    tenant.owner.ok(decline(&ask(spend("36")).await)).await;
    ask(spend("36")).await;
    tenant.owner.ok(approve(&ask(spend("40")).await)).await;
    ask(RequestSpendRequest { payee: "printers".into(), reference: "7".into(), ..spend("1") })
        .await;
    ask(RequestSpendRequest { reference: "7".into(), ..spend("1") }).await;
    ask(spend("10")).await;
    ask(spend("91")).await;
    ask(spend_at("acct_other", "1")).await;
    ask(RequestSpendRequest { payee: "Print Sh0p".into(), ..spend_at("x", "1") }).await;
    ask(RequestSpendRequest { arguments: r#"{"bad":true}"#.into(), ..spend("1") }).await;
    operator
        .ok(ApplyPlanRequest {
            name: "small".into(),
            source: "caps: [{ scope: workspace, per: year, count: 4 }]".into(),
        })
        .await;
    operator
        .ok(AssignPlanRequest {
            workspace_id: tenant.id.clone(),
            plan: "small".into(),
            billing_day: 0,
        })
        .await;
    ask(spend("1")).await;
    operator.ok(AssignPlanRequest { workspace_id: tenant.id.clone(), ..Default::default() }).await;
    operator.ok(credit(&tenant, "first", "1", None)).await;
    ask(spend("2")).await;
    use Reason::*;
    assert_eq!(
        reasons,
        [
            Granted,
            AboveThreshold,
            RecentlyDeclined,
            AboveThreshold,
            WithinPolicy,
            DuplicateReference,
            AboveRunningTotal,
            OverCap,
            ChangedDestination,
            LookalikePayee,
            ConditionMet,
            OverCap,
            InsufficientBalance,
        ]
    );
    let (differences, requests) = tenant.backtest(policy, version).await;
    assert_eq!(
        (differences.into_iter().map(|changed| changed.message).collect::<Vec<_>>(), requests),
        (vec![], 13)
    );
}

on_both_stores!(
    each_version_keeps_its_file_and_author,
    only_a_change_that_may_allow_more_waits_for_a_second_person,
    the_second_person_is_another_admin_who_was_there_and_confirms_what_they_read,
    a_condition_is_checked_when_applied_and_denies_naming_what_is_missing,
    a_policy_that_would_repeat_a_fixed_incident_gets_a_warning,
    a_backtest_follows_running_caps_through_what_would_have_changed,
    a_backtest_of_the_live_policy_reproduces_every_kind_of_decision,
);

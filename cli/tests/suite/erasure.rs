//! Details go, and every proof stays.

use outlay_api::{
    Reason, State,
    time::{self, HOUR},
    v1::*,
};
use outlay_proof::{VerifierKeys, verify_receipt};

use crate::{
    shell::{ASK, Shell},
    tenant::*,
    world::*,
};

const ANA: &str = "ana@example.com";

async fn a_former_members_address_and_notes_go_and_proofs_hold(world: &mut World) {
    let policy = format!("{DAY_100}\nreview: [{{ above: 10 USD, by: approver }}]");
    let tenant = world.tenant(&policy).await;
    let ana = tenant.member(ANA, Role::Approver).await;
    tenant.member("diana@example.com", Role::Member).await;
    tenant.apply(&format!("{policy}\n# ask diana@example.com")).await;
    tenant.apply(&format!("{policy}\n# ask Ana@example.com.")).await;
    let card =
        tenant.agent.ok(RequestSpendRequest { memo: "flyers".into(), ..self_paid("30") }).await;
    ana.ok(ApproveSpendRequest { note: "from my holiday".into(), ..approve(&card) }).await;
    let (keys, kept) = (tenant.keys().await, tenant.checkpoint().await.note);
    world.pass(HOUR);

    let erase = EraseDetailsRequest { email: ANA.into(), ..Default::default() };
    assert!(tenant.owner.refusal(erase.clone()).await.message.contains("Remove them first"));
    tenant.owner.ok(RemoveMemberRequest { email: ANA.into() }).await;
    assert!(tenant.owner.refusal(erase.clone()).await.message.contains("named in the policy"));
    tenant.apply(&policy).await;
    let would = tenant.owner.ok(EraseDetailsRequest { dry_run: true, ..erase.clone() }).await;
    assert_eq!(tenant.verify().await.erased, 0);
    assert_eq!(tenant.owner.ok(erase).await, would);
    assert_eq!(would.erasure.unwrap().sequences, [8, 9, 13, 15, 16]);

    for _ in ["on the replica that erased", "on one that starts afterwards"] {
        let tenant = tenant.through(&world.url);
        let export = tenant.export(Default::default()).await;
        let all = format!("{export} {:?} {:?}", tenant.ledger().await, tenant.get(&card).await)
            .to_lowercase();
        assert!(all.contains("# ask diana@") && all.contains("flyers"));
        assert!(!all.replace("diana", "").contains(ANA) && !all.contains("holiday"));
        assert_eq!(verify(&export, &keys, &[&kept]).unwrap().erased, 5);
        let filter = Some(EntryFilter {
            until_time: Some(time::timestamp(world.clock.now())),
            ..Default::default()
        });
        assert_eq!(
            verify(
                &tenant.export(ExportLedgerRequest { filter, ..Default::default() }).await,
                &keys,
                &[&kept]
            )
            .unwrap()
            .erased,
            4
        );
        let receipt = tenant.owner.ok(GetReceiptRequest { id: card.id.clone() }).await;
        verify_receipt(receipt, &VerifierKeys::read(&keys).unwrap()).unwrap();
        world.restart().await;
    }
}

async fn only_a_closed_spends_texts_go_and_its_key_still_names_it(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    let private = |request| RequestSpendRequest {
        arguments: r#"{"to":"Rua Secreta"}"#.into(),
        memo: "Secreta".into(),
        ..request
    };
    let request = private(self_paid("5"));
    let (paid, open) =
        (tenant.agent.ok(request.clone()).await, tenant.agent.ok(private(spend("5"))).await);
    tenant
        .owner
        .ok(ReportIncidentRequest {
            id: paid.id.clone(),
            symptom: "sent to Secreta".into(),
            ..Default::default()
        })
        .await;
    let both = EraseDetailsRequest {
        spend_ids: vec![paid.id.clone(), open.id.clone()],
        ..Default::default()
    };
    assert_eq!(tenant.owner.refused(both).await, Reason::WrongState);
    let by_payee = EraseDetailsRequest { payee: SHOP.into(), ..Default::default() };
    assert_eq!(
        tenant.member(ANA, Role::Admin).await.refused(by_payee.clone()).await,
        Reason::NotAllowed
    );
    assert_eq!(
        tenant.owner.ok(by_payee.clone()).await.open_spend_ids,
        std::slice::from_ref(&open.id)
    );
    assert!(tenant.executor.ok(redeem(&open)).await.arguments.contains("Secreta"));
    tenant.executor.ok(FailSpendRequest { note: "Secreta is closed".into(), ..fail(&open) }).await;
    assert_eq!(tenant.owner.ok(by_payee).await.erasure.unwrap().spend_ids, [open.id]);

    let replayed = tenant.agent.ok(request).await;
    assert!(replayed.replayed && replayed.erased && replayed.state() == State::Authorized);
    let incidents = tenant.owner.ok(ListIncidentsRequest::default()).await;
    assert!(!format!("{:?} {incidents:?} {replayed:?}", tenant.ledger().await).contains("Secreta"));
    assert_eq!((tenant.verify().await.erased, tenant.usage().await[0].as_str()), (4, "5.00"));
}

#[test]
fn erased_text_is_not_left_in_the_data_folder() {
    let shell = Shell::start(&[]);
    let id =
        shell.field(&format!("{ASK} --amount 1 --key k --memo {}", "Secreta".repeat(250)), "id");
    let is_there = || {
        let files = std::fs::read_dir(shell.folder.path().join("data")).unwrap();
        files.into_iter().any(|file| {
            std::fs::read(file.unwrap().path()).unwrap().windows(7).any(|part| part == b"Secreta")
        })
    };
    assert!(is_there());
    assert_eq!(
        shell.ok(&format!("ledger erase --spend {id}")),
        "Entries whose details were erased: 1.\n"
    );
    assert!(!is_there());
}

on_both_stores!(
    a_former_members_address_and_notes_go_and_proofs_hold,
    only_a_closed_spends_texts_go_and_its_key_still_names_it
);

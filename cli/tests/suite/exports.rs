//! Exports, as files and at the command line.

use futures_util::future::join_all;
use outlay_api::v1::{export_ledger_request::Format, *};

use crate::{
    shell::{ASK, Shell, ran},
    tenant::*,
    world::*,
};

async fn an_agents_text_stays_text_in_a_spreadsheet_and_a_terminal(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    let memos = [
        ("=HYPERLINK(\"x\")", "'=HYPERLINK(\"x\")"),
        ("  @SUM(A1);+1", "'  @SUM(A1);'+1"),
        ("\t-2\r\n,\u{1b}[2J\u{9b}\u{202e}", "\\t-2\\r\\n,\\u{1b}[2J\\u{9b}\\u{202e}"),
        ("Café, 東京", "Café, 東京"),
    ];
    for (index, (memo, _)) in memos.into_iter().enumerate() {
        tenant
            .agent
            .ok(RequestSpendRequest {
                memo: memo.into(),
                reference: format!("-{index}"),
                ..self_paid("1")
            })
            .await;
    }
    for format in [Format::Csv, Format::PaymentsCsv] {
        let text = tenant
            .export(ExportLedgerRequest { format: format.into(), ..Default::default() })
            .await;
        let rows: Vec<std::collections::HashMap<String, String>> =
            csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect();
        let spends: Vec<_> = rows
            .iter()
            .filter(|row| row["amount"] == "1.00" && row["reference"].starts_with("'-"))
            .collect();
        assert_eq!(
            spends.iter().map(|row| &*row["memo"]).collect::<Vec<_>>(),
            memos.map(|(_, shown)| shown)
        );
        assert_eq!(rows.len(), if format == Format::Csv { 11 } else { 4 });
    }
    assert!(
        !tenant.export(Default::default()).await.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\r'])
    );
}

async fn large_entries_export_whole_and_a_broken_export_resumes(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    let large =
        || RequestSpendRequest { preview: format!("{:?}", "é\"".repeat(60_000)), ..spend("1") };
    join_all((0..20).map(|_| tenant.agent.ok(large()))).await;
    let (mut request, mut text, mut breaks) = (ExportLedgerRequest::default(), String::new(), 0);
    while breaks == 0 || !request.resume_token.is_empty() {
        let mut pieces = tenant.owner.stream(request.clone()).await.unwrap();
        request.resume_token.clear();
        while request.resume_token.is_empty()
            && let Some(piece) = pieces.next().await.unwrap()
        {
            text += &piece.text;
            request.resume_token = piece.resume_token;
        }
        breaks += 1;
        tenant.ask("1").await;
    }
    assert!(breaks > 1);
    assert_eq!(verify(&text, &tenant.keys().await, &[]).unwrap().last, 27);
}

#[test]
fn an_auditor_verifies_files_with_the_server_gone() {
    let mut shell = Shell::start(&[]);
    shell.write("older", &shell.ok("ledger checkpoint --json"));
    let id = shell.field(&format!("{ASK} --amount 4.5 --key k --memo flyers"), "id");
    for (file, command) in [
        ("export", "ledger export --format jsonl"),
        ("checkpoint", "ledger checkpoint"),
        ("key", "ledger key"),
        ("receipt", &format!("ledger receipt {id}")),
    ] {
        shell.write(file, &shell.ok(command));
    }
    assert!(shell.ok("ledger verify --trusted older").contains("Audited"));
    assert!(shell.ok(&format!("ledger story {id}")).contains("memo: flyers"));
    assert!(shell.ok("ledger report").contains("policy version 6, by owner@localhost"));
    assert_eq!(
        shell.field(
            "ledger totals --by payee --min-amount 4 --state authorized --reason within_policy",
            "paid"
        ),
        "4.50"
    );
    assert!(shell.run("ledger export --agent nobody").err.contains("no agent"));
    let (key, export) = (shell.ok("ledger key"), shell.ok("ledger export"));
    shell.write("altered", &export.replace("flyers", "posters"));
    shell.server.daemon.stop("KILL").unwrap();

    assert!(
        shell
            .ok(&format!(
                "ledger verify --file export --checkpoint checkpoint --key {} --trusted older",
                key.trim()
            ))
            .starts_with("Verified entries 1 to 7 of the 7")
    );
    assert!(
        shell
            .ok("ledger verify --receipt receipt --key key")
            .contains("allowed by policy version 6, by owner@localhost")
    );
    let piped = ran(shell
        .command("ledger verify --file - --key key")
        .stdin(std::fs::File::open(shell.folder.path().join("altered")).unwrap()));
    assert!(piped.code == 1 && piped.err.contains("entry 7 was changed"), "{}", piped.err);
}

on_both_stores!(
    an_agents_text_stays_text_in_a_spreadsheet_and_a_terminal,
    large_entries_export_whole_and_a_broken_export_resumes
);

//! CSV files, as people really save them.

use outlay_api::v1::imported_row::Effect;
use outlay_api::{Reason, State, v1::*};

use crate::{tenant::*, world::*};

fn payees(csv: &str, dry_run: bool) -> ImportPayeesRequest {
    ImportPayeesRequest { csv: csv.into(), dry_run }
}

fn effects(report: &ImportReport) -> Vec<(&str, Effect)> {
    report.rows.iter().map(|row| (&*row.name, row.effect())).collect()
}

async fn a_payee_file_reads_the_same_however_it_was_saved(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    tenant
        .owner
        .ok(payees("name,destination\n\"Zoë, Lda\",DE89370400440532013000\nTwo,a\nTwo,b\n", false))
        .await;
    let before = tenant.ledger().await;
    for csv in [
        "\u{feff}Name;Destination\r\nZoë, Lda;DE89 3704 0044 0532 0130 00\r\n;\r\nTwo;'a\r\n two ;=\"b\"\r\n",
        "Suppliers, January,,\n\n,,\nAccount,Notes,Payee name,\nde89370400440532013000,old,\"Zoë, Lda\",\nb,,Two,\na,,Two",
        "sep=\t\rNAME\tDESTINATION\rZoë, Lda\tDE89370400440532013000\rTwo\ta\rNAME\tDESTINATION\rTwo\tb\r",
    ] {
        let report = tenant.owner.ok(payees(csv, false)).await;
        assert_eq!(
            effects(&report),
            [("Zoë, Lda", Effect::Unchanged), ("Two", Effect::Unchanged)],
            "{csv}"
        );
    }
    assert_eq!(tenant.ledger().await, before);
}

async fn an_import_is_all_or_nothing_and_a_dry_run_shows_changes_and_errors_by_row(
    world: &mut World,
) {
    let tenant = world.tenant(DAY_100).await;
    let before = tenant.ledger().await;
    let good = "name,destination,aliases,agents,vat\r\nPrint Shop,acct_new,Printers,wren,1\r\nNew,x,,,2\r\n";
    let bad = format!(
        "{good}\r\nTypo,DE89370400440532013001\r\nRounded,1.23457E+17\r\nBlank,\r\nShifted,Lda,x,,,3\r\nprinters,y\r\nWho,z,,lrak\r\n"
    );
    let report = tenant.owner.ok(payees(&bad, true)).await;
    assert_eq!(
        report.rows[0].change,
        r#"was at "acct_listed"; now at "acct_new", also called "Printers", only for "wren""#
    );
    assert_eq!(report.ignored_columns, ["vat"]);
    let causes = [
        (5, "checksum"),
        (6, "lost its digits"),
        (7, "missing"),
        (8, "more than headings"),
        (9, "row 2"),
        (10, "lrak"),
    ];
    assert_eq!(report.errors.len(), causes.len(), "{:#?}", report.errors);
    for (row, cause) in causes {
        assert!(
            report
                .errors
                .iter()
                .any(|error| error.starts_with(&format!("Row {row}: ")) && error.contains(cause)),
            "{row} {:#?}",
            report.errors
        );
    }
    for csv in [
        &bad,
        "",
        "name,destination\n",
        "Print Shop,acct_new\n",
        "name,iban,account\na,b,c",
        "name,iban\na,PT50 0002 0123",
        "name,account\na,#N/A",
        "name,account\nPr\u{456}nt Shop,x",
        "name,account\nInk,x\n\u{406}nk,y",
        "name,destination,notes\na,b,\"5 inch\nc,d,e\n",
    ] {
        assert_eq!(tenant.owner.refused(payees(csv, false)).await, Reason::InvalidInput, "{csv}");
    }
    assert_eq!(tenant.ledger().await, before);

    assert_eq!(
        effects(&tenant.owner.ok(payees(good, false)).await),
        [(SHOP, Effect::Changed), ("New", Effect::Created)]
    );
    let by_alias = RequestSpendRequest { payee: "printers".into(), ..spend("1") };
    let card = tenant.agent.ok(by_alias.clone()).await;
    assert_eq!((card.reason(), &*card.payee), (Reason::NewDestination, SHOP));
    tenant
        .owner
        .ok(SetPayeeRequest { name: SHOP.into(), clear_aliases: true, ..Default::default() })
        .await;
    assert_eq!(
        tenant.agent.ok(by_alias).await.state(),
        State::Pending,
        "a retry, and an alias withdraws nothing"
    );
    let steal = AddPayeeRequest {
        name: "New".into(),
        aliases: vec!["Printers".into()],
        ..Default::default()
    };
    assert_eq!(tenant.owner.refused(steal).await, Reason::AlreadyExists);
}

async fn members_and_agents_are_imported_with_their_secrets_shown_once(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    let members =
        |csv: &str, dry_run| ImportMembersRequest { csv: format!("E-mail;Role\n{csv}"), dry_run };
    assert_eq!(tenant.owner.ok(members("Ana@Example.com;Approver", true)).await.rows[0].secret, "");
    for csv in [
        "ana@example.com;boss",
        "ana@example.com;admin\nANA@example.com;member",
        "owner@example.com;member",
    ] {
        assert_eq!(tenant.owner.refused(members(csv, false)).await, Reason::InvalidInput, "{csv}");
    }
    let invite =
        tenant.owner.ok(members("Ana@Example.com;Approver", false)).await.rows.remove(0).secret;
    let ana = tenant.owner.sign_in(&invite).await;
    assert_eq!(
        tenant.owner.ok(members("ana@example.com;admin", false)).await.rows[0].change,
        "was approver; now admin"
    );

    let csv = "Agent,Tools,Sponsor,Team,Self-settle\nLark,\"pay, own\",ana@example.com,Mail,yes\nwren,pay own,,,\n".to_owned();
    let report = ana.ok(ImportAgentsRequest { csv, dry_run: false }).await;
    assert_eq!(effects(&report), [("lark", Effect::Created), ("wren", Effect::Unchanged)]);
    let own = ana.with(&report.rows[0].secret).ok(self_paid("1")).await;
    assert_eq!((own.state(), &*own.team), (State::Authorized, "mail"));
}

async fn opening_usage_fills_the_windows_that_it_fell_in_once(world: &mut World) {
    let policy = "time_zone: Asia/Tokyo
caps: [{ scope: agent, per: month, limit: 100 USD }, { scope: agent, per: day, limit: 50 USD }]";
    let tenant = world.tenant(policy).await;
    world.operator().ok(credit(&tenant, "first", "1000", None)).await;
    let usage = |rows: &str, dry_run| ImportUsageRequest {
        csv: format!("Date;Agent;Tool;Amount;Currency;Payee;Reference\n{rows}"),
        dry_run,
    };
    let rows = "31.12.2027;wren;pay;1.500,25;usd\n2028-01-01;wren;pay;20,50;USD;Print Shop;INV-1\n2028-01-10;wren;pay;15;USD\n2028-01-10;wren;pay;15;USD\n";
    for (bad, cause) in [
        ("02/01/2028;wren;pay;1;USD", "day or the month"),
        ("2028-01-02;wren;pay;2.500;USD", "ambiguous"),
        ("2028-01-02;wren;pya;1;USD", "does not have"),
        ("2028-01-02;wren;pay;1,000;USD", "ambiguous"),
        ("2028-01-11;wren;pay;1;USD", "future"),
    ] {
        let message = tenant.owner.refusal(usage(&format!("{rows}{bad}"), false)).await.message;
        assert!(message.contains("Row 6") && message.contains(cause), "{message}");
    }
    for (dry_run, effect) in [
        (true, Effect::Created),
        (false, Effect::Created),
        (true, Effect::Unchanged),
        (false, Effect::Unchanged),
    ] {
        assert_eq!(
            count(
                tenant.owner.ok(usage(rows, dry_run)).await.rows.iter().map(ImportedRow::effect),
                effect
            ),
            4
        );
    }
    world.restart().await;
    let tenant = tenant.through(&world.url);
    let left: Vec<_> = tenant
        .owner
        .ok(ListUsageRequest::default())
        .await
        .usage
        .into_iter()
        .map(|cap| cap.left)
        .collect();
    assert_eq!(left, ["49.50", "20.00", "1000.00"]);
    assert_eq!(
        tenant
            .agent
            .ok(RequestSpendRequest { reference: "INV-1".into(), ..spend("1") })
            .await
            .reason(),
        Reason::DuplicateReference
    );
}

on_both_stores!(
    a_payee_file_reads_the_same_however_it_was_saved,
    an_import_is_all_or_nothing_and_a_dry_run_shows_changes_and_errors_by_row,
    members_and_agents_are_imported_with_their_secrets_shown_once,
    opening_usage_fills_the_windows_that_it_fell_in_once,
);

//! The real binary, as a user runs it.

use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::fs::PermissionsExt,
    process::Stdio,
};

use outlay_testbed::{Daemon, Outlay};
use serde_json::Value;
use tempfile::TempDir;

use crate::{
    shell::*,
    world::{POSTGRES, REDIS, binary},
};

#[test]
fn the_demo_runs_with_nothing_set_up() {
    let Ran { code, out, err } = ran(Outlay::command(binary()).arg("demo"));
    assert_eq!((code, &*err), (0, ""));
    assert!(
        out.contains("settled 9.00 USD to \"Example Print Shop\", allowed by owner@example.com"),
        "{out}"
    );
}

#[test]
fn the_main_job_runs_from_the_command_line_on_both_pairs_of_stores() {
    let (database_url, redis_url) = (POSTGRES.create_database().unwrap(), REDIS.url());
    for flags in [&[][..], &["--database-url", &database_url, "--redis-url", &redis_url]] {
        let shell = Shell::start(flags);
        assert_eq!(shell.run("init").code, 1);
        let executor = shell.field("executor create bank --tool pay", "key");
        for (rest, code) in [
            ("--amount 4.50 --key a", 0),
            ("--amount 4.50 --key a", 0),
            ("--amount 4.51 --key a", 1),
            ("--amount 6 --key b", 3),
            ("--amount 6 --dry-run", 3),
            ("--amount 1 --key c --destination elsewhere", 4),
            ("--amount -3 --key d", 1),
            ("--amount 1", 2),
        ] {
            assert_eq!(shell.run(&format!("{ASK} {rest}")).code, code, "{rest}");
        }

        let card = shell.field("approval list", "id");
        assert_eq!(
            shell.run_as("", &format!("approval approve {card}")).code,
            1,
            "the agent's key is all there is"
        );
        shell.ok(&format!("approval approve {card}"));
        assert!(shell.run_as(&executor, &format!("spend redeem {card}")).out.contains("elsewhere"));
        assert_eq!(shell.run_as(&executor, &format!("spend redeem {card}")).code, 1);
        assert_eq!(shell.run_as(&executor, &format!("spend settle {card} --amount 0.75")).code, 0);
        shell.ok(&format!("spend cancel {}", shell.field("spend list --state authorized", "id")));
        assert_eq!(
            shell.run(&format!("{ASK} --amount 4.50 --key a")).code,
            3,
            "a cancelled spend is no yes"
        );

        let month = shell.json("usage").pop().unwrap();
        assert_eq!([&month["used"], &month["held"], &month["left"]], ["0.75", "0.00", "49.25"]);
        assert!(shell.ok("usage").contains("49.25"));
        assert_eq!(shell.json("ledger list --payee example-shop --since 1h").len(), 8);
        assert_eq!(shell.json("ledger list --until 2020-01-01").len(), 0);
    }
}

#[test]
fn people_payees_and_the_policy_are_managed_from_the_command_line() {
    let shell = Shell::start(&[]);
    shell.field("member add ana@example.com --role Approver", "invite");
    shell.ok("member set-role ana@example.com admin");
    assert_eq!(shell.field("member list", "role"), "ADMIN");
    shell.ok("agent create lark --tool a --tool b --team mail --sponsor ana@example.com");
    shell.ok("agent update lark --self-settle");
    assert!(
        shell
            .ok("agent list")
            .contains("lark      ana@example.com  mail  a, b   active, self-settles")
    );
    shell.ok("member remove ana@example.com");
    shell.ok("payee add Café~Ñandú --destination x");
    shell.ok("payee add café~ñandú --destination y");
    assert!(shell.ok("payee list").contains("x, y (first payment is reviewed)"));

    let edited = shell.ok("policy show").replace("5.00 USD", "6.00 USD");
    shell.write("policy.yaml", &edited);
    shell.ok("policy apply policy.yaml");
    assert_eq!(shell.ok("policy show"), edited);

    let operator = shell.run("operator-key --data data").out;
    assert_eq!(operator.trim(), shell.server.announcement["operatorKey"]);
    assert!(
        shell
            .run_as(&operator, "workspace create Second --owner bo@example.com")
            .out
            .contains("outlay login")
    );
    assert!(shell.run_as(&operator, "token owner@localhost").out.contains("export OUTLAY_TOKEN="));
}

#[test]
fn an_agent_never_inherits_a_persons_token() {
    let shell = Shell::start(&[]);
    let refused = ran(shell
        .command(&format!("{ASK} --amount 1 --key a --json"))
        .env_remove("OUTLAY_AGENT_KEY"));
    let error: Value = serde_json::from_str(&refused.err).unwrap();
    assert_eq!(
        (refused.code, &*refused.out, error["reason"].as_str()),
        (1, "", Some("BAD_CREDENTIAL"))
    );
}

#[test]
fn an_agents_text_cannot_steer_the_terminal_or_imitate_a_field() {
    let shell = Shell::start(&[]);
    shell.run(&format!(
        "{ASK} --amount 1 --key a --destination x\u{202e}y --memo \x1b[2Jhi\n~~destination~~safe"
    ));
    let shown = shell.ok("approval list");
    let got = shell.ok(&format!("spend get {}", shown.lines().next().unwrap()));
    for shown in [shown, got] {
        assert!(
            shown.contains(r"\u{1b}[2Jhi\n  destination  safe") && shown.contains(r"x\u{202e}y"),
            "{shown}"
        );
        assert!(!shown.contains(['\x1b', '\u{202e}']));
    }
}

#[test]
fn wait_and_follow_see_what_happens_later() {
    let shell = Shell::start(&[]);
    let (reader, writer) = std::io::pipe().unwrap();
    let _follower =
        Daemon::spawn(shell.command("ledger list --follow").stdout(writer), "KILL", None).unwrap();
    let mut followed = BufReader::new(reader).lines().map(Result::unwrap);
    for (verb, code, state) in [("approve", 0, "authorized"), ("decline", 3, "declined")] {
        let ask = format!("{ASK} --amount 1 --key {verb} --destination {verb} --wait");
        let waiting =
            shell.command(&ask).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let pending = followed.find(|line| line.contains("pending")).unwrap();
        shell.ok(&format!("approval {verb} {}", pending.rsplit(' ').next().unwrap()));
        assert_eq!(waiting.wait_with_output().unwrap().status.code(), Some(code));
        assert!(followed.next().unwrap().contains(state));
    }
}

#[test]
fn the_data_folder_is_private_and_survives_a_kill() {
    let mut shell = Shell::start(&[]);
    let id = shell.field(&format!("{ASK} --amount 4.50 --key a"), "id");
    let data = shell.folder.path().join("data");
    for path in fs::read_dir(&data).unwrap().map(|file| file.unwrap().path()).chain([data.clone()])
    {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
    shell.server.daemon.stop("KILL").unwrap();
    assert!(shell.run("usage").err.contains("UNAVAILABLE"));

    shell.server = Outlay::start(&mut up(&shell.folder)).unwrap();
    assert_eq!(shell.server.announcement.as_object().unwrap().len(), 1, "secrets are shown once");
    assert_eq!(shell.field(&format!("{ASK} --amount 4.50 --key a"), "id"), id);
    assert!(shell.server.daemon.stop("TERM").unwrap().success());

    fs::remove_file(data.join("root.key")).unwrap();
    assert!(ran(&mut up(&shell.folder)).err.contains("no root.key"));
}

#[test]
fn a_server_refuses_to_start_unsafely() {
    let folder = TempDir::new().unwrap();
    assert!(ran(up(&folder).args(["--listen", "0.0.0.0:0"])).err.contains("--allow-plaintext"));
    assert!(ran(up(&folder).env("OUTLAY_ROOT_KEY", "short")).err.contains("64 hex digits"));
    assert!(
        ran(Outlay::command(binary()).args(["serve", "gateway"])).err.contains("OUTLAY_ROOT_KEY")
    );
}

#[test]
fn grants_limits_freezing_and_the_report_work_from_the_command_line() {
    let shell = Shell::start(&[]);
    shell.write("policy.yaml", &(shell.ok("policy show") + "review: [{ above: 1 USD }]"));
    shell.ok("policy apply policy.yaml");
    assert!(shell.ok("member set-limits owner@localhost --limit 4~USD").contains("up to 4.00 USD"));
    assert!(
        shell
            .ok("member set-limits owner@localhost --tool pay")
            .contains("up to 4.00 USD, through pay")
    );
    let grant = shell.field("grant create --payee example-shop --limit 3~USD --until 2h", "id");
    assert_eq!(shell.field(&format!("{ASK} --amount 2 --key a"), "grantId"), grant);
    assert!(shell.ok("grant list").contains("3.00 USD  1.00 USD"));
    shell.ok(&format!("grant revoke {grant}"));

    let card = shell.field(&format!("{ASK} --amount 2 --key b"), "id");
    assert!(
        shell.run(&format!("approval approve {card} --digest 00")).err.contains("CARD_CHANGED")
    );
    shell.ok(shell.ok("approval list").trim().rsplit_once("To approve: outlay ").unwrap().1);
    assert!(
        shell.ok("approval report").contains("above 1.00 USD  1         0         0          100%")
    );

    shell.ok("freeze");
    assert!(shell.run(&format!("{ASK} --amount 1 --key c")).err.contains("WORKSPACE_FROZEN"));
    shell.ok("unfreeze");
    shell.ok(&format!("{ASK} --amount 1 --key c"));
}

#[test]
fn a_policy_is_rehearsed_changed_and_rolled_back_from_the_command_line() {
    let shell = Shell::start(&[]);
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/policy");
    assert_eq!(
        ran(Outlay::command(binary()).args([
            "policy",
            "test",
            &format!("{example}/scenarios.yaml")
        ]))
        .code,
        0
    );
    let read = |name| fs::read_to_string(format!("{example}/{name}")).unwrap();
    shell.write("scenarios.yaml", &read("scenarios.yaml"));
    shell.write("policy.yaml", &read("policy.yaml").replace("600.00", "700.00"));
    let failed = shell.run("policy test scenarios.yaml");
    assert!(
        failed.code == 1 && failed.out.contains("scenarios.yaml, line 13: expected denied"),
        "{}",
        failed.out
    );
    let schema: Value = serde_json::from_str(&shell.ok("policy schema")).unwrap();
    assert!(
        schema["definitions"]["Cap"]["properties"]["per"]["enum"]
            .as_array()
            .unwrap()
            .contains(&"week".into())
    );

    let (first, version) = (shell.ok("policy show"), shell.field("policy history", "version"));
    shell.write("draft.yaml", &first.replace("5.00 USD", "3.00 USD"));
    shell.ok(&format!("{ASK} --amount 4 --key before"));
    shell.ok("policy shadow draft.yaml");
    let id = shell.field(&format!("{ASK} --amount 4.50 --key after"), "id");
    assert!(
        shell
            .ok("policy backtest draft.yaml")
            .contains("2 from authorized to denied, for 8.50 USD")
    );
    assert_eq!(
        shell.json("policy shadow").iter().map(|line| line["id"].as_str()).collect::<Vec<_>>(),
        [Some(&*id), None]
    );
    assert!(
        shell
            .ok("policy diff shadow")
            .contains("+  - { scope: agent, per: spend, limit: 3.00 USD }")
    );

    let edit = ran(shell
        .command("policy edit")
        .env("EDITOR", "cp draft.yaml")
        .env("PATH", std::env::var("PATH").unwrap()));
    assert_eq!(
        (edit.code, shell.run(&format!("{ASK} --amount 4 --dry-run")).code),
        (0, 3),
        "{}",
        edit.err
    );
    shell.ok(&format!("incident flag {id} --symptom Too~much --status fixed"));
    assert!(shell.run(&format!("policy rollback {version}")).err.contains("a fixed incident"));
    assert_eq!((shell.ok("policy show"), shell.json("policy history").len()), (first, 3));
}

#[test]
fn files_plans_and_aftermath_work_from_the_command_line() {
    let shell = Shell::start(&[]);
    shell.write("payees.csv", "Name;Destination\r\nexample-shop;https://shop.example\r\nBad;\r\n");
    let dry_run = shell.run("payee import payees.csv --dry-run");
    assert!(dry_run.code == 1 && dry_run.err.contains("Row 3: destination"), "{}", dry_run.err);
    shell.write("usage.csv", "agent,tool,amount,currency,date\nmy-agent,pay,3,USD,2020-01-01\n");
    assert!(shell.ok("usage import usage.csv").contains("1 new"));

    let (operator, executor) = (
        shell.run("operator-key --data data").out,
        shell.field("executor create bank --tool pay", "key"),
    );
    shell.write("plan.yaml", "caps: [{ scope: workspace, per: total, quantity: 10 pieces }]");
    let id = shell.field(&format!("{ASK} --amount 2 --quantity 8~pieces --key a"), "id");
    for (token, line) in [
        (&operator, "plan apply starter plan.yaml".to_owned()),
        (&operator, "plan assign starter".into()),
        (&operator, "credit --amount 1 --currency USD --key first --expires 2999-01-01".into()),
        (&executor, format!("spend redeem {id}")),
    ] {
        assert_eq!(shell.run_as(token, &line).code, 0, "{line}");
    }
    assert_eq!(
        shell.field(&format!("{ASK} --amount 1 --quantity 3~pieces --dry-run"), "reason"),
        "OVER_CAP"
    );
    assert_eq!(
        shell.field(&format!("{ASK} --amount 2 --dry-run"), "reason"),
        "INSUFFICIENT_BALANCE"
    );
    assert_eq!(shell.field("spend reconcile", "id"), id);
    shell.ok(&format!("spend reconcile {id} --paid --amount 1.50"));
    assert!(
        shell
            .run_as(&executor, &format!("spend refund {id} --amount 1 --key r"))
            .out
            .contains("refunded     1.00 USD")
    );
    assert_eq!(
        shell
            .run_as(
                &executor,
                "spend record-charge --agent my-agent --key c --amount 9 --currency USD --tool pay"
            )
            .code,
        0
    );
    assert!(shell.ok("spend list").contains("settled, flagged"));
}

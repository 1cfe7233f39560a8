//! A user's terminal.

use std::{fs, process::Command};

use outlay_testbed::Outlay;
use serde_json::Value;
use tempfile::TempDir;

use crate::world::binary;

/// A terminal beside a running `outlay up`, signed in as its owner, after `outlay init`.
pub struct Shell {
    pub server: Outlay,
    pub folder: TempDir,
    pub token: String,
    pub agent_key: String,
}

pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

pub const ASK: &str = "spend request --currency USD --payee example-shop --tool pay";

impl Shell {
    pub fn start(flags: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let server = Outlay::start(up(&folder).args(flags)).unwrap();
        let mut shell = Self { server, folder, token: String::new(), agent_key: String::new() };
        shell.token = shell.field(
            &format!("login {}", shell.server.announcement["invite"].as_str().unwrap()),
            "token",
        );
        shell.agent_key = shell.field("init", "key");
        shell
    }

    /// `line` is split at spaces; `~` stands for a space inside an argument.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Outlay::command(binary());
        command.args(line.split(' ').map(|word| word.replace('~', " "))).current_dir(&self.folder);
        command
            .env("OUTLAY_URL", &self.server.url)
            .env("OUTLAY_TOKEN", &self.token)
            .env("OUTLAY_AGENT_KEY", &self.agent_key);
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        ran(&mut self.command(line))
    }

    pub fn run_as(&self, token: &str, line: &str) -> Ran {
        ran(self.command(line).env("OUTLAY_TOKEN", token))
    }

    pub fn ok(&self, line: &str) -> String {
        let Ran { code, out, err } = self.run(line);
        assert_eq!(code, 0, "{line}: {err}");
        out
    }

    pub fn json(&self, line: &str) -> Vec<Value> {
        let Ran { out, err, .. } = self.run(&format!("{line} --json"));
        assert!(!out.is_empty() || !err.contains("reason"), "{line}: {err}");
        out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn field(&self, line: &str, name: &str) -> String {
        self.json(line)[0][name].as_str().unwrap().into()
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.folder.path().join(name), text).unwrap();
    }
}

pub fn up(folder: &TempDir) -> Command {
    let mut command = Outlay::command(binary());
    command.arg("up").arg("--data").arg(folder.path().join("data"));
    command
}

pub fn ran(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { code: output.status.code().unwrap(), out, err }
}

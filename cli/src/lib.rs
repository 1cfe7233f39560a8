//! The `outlay` binary: the wiring of the services, and a thin client of their API.

mod commands;
mod demo;
mod output;
pub mod server;
mod session;

use std::{io, num::NonZero, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};
use outlay_api::Refusal;
use output::Output;
use session::Session;
use tokio::runtime::{Builder, Runtime};

const AFTER_HELP: &str = "\
Environment:
  OUTLAY_URL        The server (default http://127.0.0.1:7420)
  OUTLAY_TOKEN      The caller: a member's token, or an operator or executor key
  OUTLAY_AGENT_KEY  An agent's key: the only credential that `spend request` and `mcp` read
  OUTLAY_CA_FILE    More certificates to trust for an https server
  OUTLAY_WORKSPACE  The workspace's id, for a token from an outside issuer
  OUTLAY_ROOT_KEY, OUTLAY_TICKET_KEYS, OUTLAY_CHECKPOINT_KEYS  A server's secrets
  OUTLAY_LOG, OUTLAY_LOG_FORMAT, OTEL_*  A server's log filter, text or json, and traces

Exit codes: 0 done or authorized, 1 refused or failed, 2 usage, 3 spend denied, 4 spend pending";

/// The treasurer between AI agents and money.
#[derive(Parser)]
#[command(name = "outlay", version, after_help = AFTER_HELP)]
pub struct Arguments {
    /// Print the API's JSON; lists as one object a line
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Watch a short narrated run against a real, temporary server
    Demo {
        /// Then fill it with a month of invented spending, and leave its console open
        #[arg(long)]
        open: bool,
    },
    /// Run every service in one process
    Up(Box<server::Up>),
    /// Run one service
    #[command(subcommand)]
    Serve(server::Role),
    #[command(flatten)]
    Client(commands::Command),
    /// Print the operator key, from OUTLAY_ROOT_KEY or the data folder
    OperatorKey(server::DataFolder),
    /// Print a new root key for this deployment, to rotate to
    NextRootKey(server::NextRootKey),
    /// Bring a PostgreSQL database's schema up to date, as the ledger service does at its start
    Migrate {
        #[arg(long, env = "OUTLAY_DATABASE_URL", hide_env_values = true, value_name = "URL")]
        database_url: String,
    },
    /// Check the keys, the stores, their durability settings and the clocks
    Doctor(server::Doctor),
    /// Print the script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    let Arguments { json, command } = Arguments::parse();
    let output = Output { json };
    let ran = runtime(&command)
        .map_err(anyhow::Error::from)
        .and_then(|runtime| runtime.block_on(run(command, output)));
    ran.unwrap_or_else(|error| {
        // Whoever was reading, such as `head`, has seen enough.
        if error
            .downcast_ref::<io::Error>()
            .is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe)
        {
            output.error(&format!("{error:#}"), error.downcast_ref::<Refusal>());
        }
        ExitCode::FAILURE
    })
}

async fn run(command: Command, output: Output) -> anyhow::Result<ExitCode> {
    match command {
        Command::Demo { open } => demo::run(output, open).await?,
        Command::Up(up) => up.run(output).await?,
        Command::Serve(role) => role.run(output).await?,
        Command::OperatorKey(folder) => folder.print_operator_key(output)?,
        Command::NextRootKey(next) => next.run(output).await?,
        Command::Migrate { database_url } => {
            outlay_ledger::Store::postgres(&database_url).await?.close().await
        }
        Command::Doctor(doctor) => doctor.run(output).await?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "outlay", &mut script);
            output.file(&String::from_utf8(script)?)?;
        }
        Command::Client(command) => return command.run(&Session::from_environment(output)).await,
    }
    Ok(ExitCode::SUCCESS)
}

/// Services share a machine with each other and their stores, and on few cores one thread each is
/// fastest: it makes larger batches and wakes no other.
fn runtime(command: &Command) -> io::Result<Runtime> {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let threads = match command {
        Command::Up(_) => cores / 2,
        Command::Serve(_) => cores / 4,
        // It receives on a thread of its own, so that the next page comes while one is worked on.
        _ => return Builder::new_multi_thread().worker_threads(1).enable_all().build(),
    };
    if threads <= 1 {
        return Builder::new_current_thread().enable_all().build();
    }
    Builder::new_multi_thread().worker_threads(threads).enable_all().build()
}

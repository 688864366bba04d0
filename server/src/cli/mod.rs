//! The command line.

mod advise;
mod init;
mod lock;
mod phone;
mod read;
mod rule;
mod run;
mod server;
mod terminal;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use conclave_protocol::{Action, Section, show};

pub use self::lock::HELD as LOCKS_HELD;
use crate::project::BadConfig;

const EXAMPLES: &str = "Examples:
  conclave demo          see a whole run in a minute, with no key
  conclave init          set a goal for the repository that you are in
  conclave start         check the goal, and set the team to work
  conclave approve 3     merge win 3";

/// Runs a team of coding agents on a goal with a number, and proves each win before you merge it.
#[derive(Parser)]
#[command(name = "conclave", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Set a goal: write conclave.toml for this repository
    Init(Box<init::Args>),
    /// Try the gates and the measurement on the base branch, spending nothing
    Check,
    /// Set Cardinals to work, after checking the goal
    Start {
        /// Which Cardinals [default: all]
        names: Vec<String>,
        /// Let a run that is under way use providers that it did not start with
        #[arg(long)]
        new_providers: bool,
    },
    /// Set paused Cardinals to work again
    Resume {
        /// Which Cardinals [default: all]
        names: Vec<String>,
    },
    /// Check git, the config, the sandbox, the measurement and every seat
    Doctor {
        /// Also ask each seat for one word, from inside the sandbox
        #[arg(long)]
        ping: bool,
    },
    /// Ask the Devils, other models that argue with the plan
    Devils(advise::DevilsArgs),
    /// List or search the Devils' ideas, or send one to a lane
    Ideas {
        /// Words that must all be in it
        words: Vec<String>,
        /// Make an idea a lane's task
        #[arg(long, num_args = 2, value_names = ["IDEA", "LANE"])]
        send: Option<Vec<String>>,
    },
    /// Show what has been spent, and on what
    Cost {
        /// Print the sums as JSON
        #[arg(long)]
        json: bool,
        /// Print every call as CSV
        #[arg(long, conflicts_with = "json")]
        csv: bool,
    },
    #[command(hide = true)]
    CallModel(crate::agents::CallModel),
    #[command(hide = true)]
    Bridge(crate::sandbox::Bridge),
    #[command(hide = true)]
    Warden(crate::sandbox::warden::Args),
    /// Run a command while holding a lock. The engine's measurements hold `bench`
    Lock {
        name: String,
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<String>,
    },
    /// Ask the Pope something, and carry on (for Cardinals)
    Ask {
        question: String,
        /// An answer to choose from; may be given several times
        #[arg(long = "option", value_name = "TEXT")]
        options: Vec<String>,
    },
    /// Answer a Cardinal's question
    Answer {
        /// Its id, from `conclave status`
        id: String,
        #[arg(required = true)]
        words: Vec<String>,
    },
    /// Have the judge confirm a proved win, or let the engine use some of its runs unasked
    #[command(arg_required_else_help = true)]
    Judge {
        win: Option<u32>,
        /// How many runs
        #[arg(long, value_name = "N")]
        grant: Option<u32>,
    },
    /// Start no more sessions
    Pause {
        /// Which Cardinals [default: all]
        names: Vec<String>,
        /// End the running sessions too, keeping their work
        #[arg(long)]
        now: bool,
    },
    /// Show the number, the lanes, the wins and what needs you
    Status {
        /// Print JSON for scripts
        #[arg(long)]
        json: bool,
    },
    /// Show the board, or post a line to it
    Board {
        /// Claims, Results, Handoffs, Requests or Decisions
        section: Option<Section>,
        /// The line to post
        #[arg(allow_hyphen_values = true)]
        words: Vec<String>,
    },
    /// Show the end of a Cardinal's latest session
    Logs {
        name: String,
        /// How many lines
        #[arg(short = 'n', default_value_t = 40)]
        lines: usize,
        /// Go on printing until the session ends
        #[arg(short, long)]
        follow: bool,
    },
    /// Offer your HEAD for proof (for Cardinals)
    Win {
        /// One line that says what changed
        #[arg(required = true, allow_hyphen_values = true)]
        summary: Vec<String>,
    },
    /// Merge a win, with the wins under it
    Approve {
        /// A win's number, or another ruling's id from `conclave status`
        id: String,
        /// Leave the wins under it unmerged
        #[arg(long)]
        only: bool,
    },
    /// Turn a win down, and tell its lane why
    Reject {
        /// A win's number, or `finish` to go on beyond the finish line
        id: String,
        #[arg(required = true)]
        why: Vec<String>,
    },
    /// Undo a merged win with a new commit, if the gates pass without it
    Revert {
        id: String,
        #[arg(required = true)]
        why: Vec<String>,
    },
    /// List this repository's runs
    Runs,
    /// Offer a closed win's change again
    Recheck { id: String },
    /// Change the budget of the run that is under way
    #[command(arg_required_else_help = true)]
    Budget(run::BudgetArgs),
    /// End the run. Proved wins can still be merged
    End {
        /// Do not wait for running sessions; their work is kept
        #[arg(long)]
        now: bool,
    },
    /// Open the dashboard, logged in
    Open {
        /// Print the one-time link instead
        #[arg(long)]
        print: bool,
        /// Show a QR code that logs a phone in
        #[arg(long)]
        phone: bool,
        /// The address that the phone opens. It is remembered, and "" forgets it
        #[arg(long, value_name = "URL", requires = "phone")]
        origin: Option<String>,
        /// Listen at that address, an IP address of this machine with a port, in plain HTTP
        #[arg(long, requires = "origin")]
        listen: bool,
    },
    /// List the browsers that are logged in
    Devices {
        /// Log this one out
        #[arg(long, value_name = "ID")]
        revoke: Option<u32>,
    },
    /// Give one Cardinal an instruction for its next session
    Tell {
        name: String,
        #[arg(required = true)]
        words: Vec<String>,
        /// End its running session, keeping the work, and start the next at once
        #[arg(long)]
        now: bool,
    },
    /// Send yourself a ping, where `notify` under [pope] says
    Ping {
        #[arg(required = true)]
        words: Vec<String>,
    },
    /// Run the server in the foreground
    Serve(server::Args),
    /// Stop the server. The run goes on when it is started again
    Shutdown,
    /// Run scripted Cardinals on a slow example, through the real engine
    Demo {
        /// An empty folder for the example [default: a new one]
        folder: Option<PathBuf>,
        /// Ask nothing
        #[arg(short, long)]
        yes: bool,
        /// Use the installed agent CLI instead of scripts, for at most $2
        #[arg(long)]
        agent: bool,
    },
}

pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    let mut runtime = match command {
        Command::Serve(_) => tokio::runtime::Builder::new_multi_thread(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    match runtime.enable_all().build().map_err(Into::into).and_then(|runtime| runtime.block_on(perform(command))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", show::inert(&format!("{error:#}")));
            ExitCode::from(if error.is::<BadConfig>() { 2 } else { 1 })
        }
    }
}

async fn perform(command: Command) -> Result<()> {
    match command {
        Command::Init(args) => init::init(*args).await,
        Command::Check => run::check().await,
        Command::Start { names, new_providers } => run::start(names, new_providers).await,
        Command::Resume { names } => run::resume(names).await,
        Command::Doctor { ping } => advise::doctor(ping).await,
        Command::Devils(args) => advise::devils(args).await,
        Command::Ideas { words, send } => advise::ideas(words, send).await,
        Command::Cost { json, csv } => advise::cost(json, csv).await,
        Command::CallModel(args) => crate::agents::call_model(args).await,
        Command::Bridge(args) => crate::sandbox::bridge(args).await,
        Command::Warden(args) => crate::sandbox::warden::run(args).await,
        Command::Lock { name, command } => lock::lock(name, command).await,
        Command::Ask { question, options } => {
            rule::tell(Action::Ask { text: question, options }, "Asked. Carry on: the answer will be in a later brief.")
                .await
        }
        Command::Answer { id, words } => rule::answer(&id, words.join(" ")).await,
        Command::Judge { win, grant } => {
            let done = "Noted. The judge runs as the day's quota allows, and each result comes on the board.";
            rule::tell(Action::Judge { win: win.map(conclave_protocol::WinId), grant }, done).await
        }
        Command::Pause { names, now } => run::pause(names, now).await,
        Command::Status { json } => read::status(json).await,
        Command::Board { section: Some(section), words } if !words.is_empty() => {
            server::connect().await?.act(&Action::Post { section, text: words.join(" ") }).await.map(drop)
        }
        Command::Board { section, .. } => read::board(section).await,
        Command::Logs { name, lines, follow } => read::logs(&name, lines, follow).await,
        Command::Win { summary } => rule::offer(summary.join(" ")).await,
        Command::Approve { id, only } => rule::approve(&id, only).await,
        Command::Reject { id, why } => rule::reject(&id, why.join(" ")).await,
        Command::Revert { id, why } => rule::revert(&id, why.join(" ")).await,
        Command::Runs => read::runs().await,
        Command::Recheck { id } => rule::recheck(&id).await,
        Command::Budget(args) => run::set_budget(args).await,
        Command::End { now } => run::end(now).await,
        Command::Open { phone: true, origin, listen, .. } => phone::pair(origin, listen).await,
        Command::Open { print, .. } => server::open(print).await,
        Command::Devices { revoke } => phone::devices(revoke).await,
        Command::Tell { name, words, now } => {
            let action = Action::Tell { lane: name, text: words.join(" "), about: String::new(), now };
            rule::tell(action, "Its next session has that in its brief.").await
        }
        Command::Ping { words } => rule::tell(Action::Ping { text: words.join(" ") }, "Sent.").await,
        Command::Serve(args) => server::serve(args).await,
        Command::Shutdown => server::shut_down().await,
        Command::Demo { folder, yes, agent } => run::demo(folder, yes, agent).await,
    }
}

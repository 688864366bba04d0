//! Every command and flag.

use std::path::PathBuf;

use clap::{Parser, Subcommand};
use conclave_protocol::{Matter, Section};

use super::{batch, devils, drive, init, rounds, run, server};

const EXAMPLES: &str = "Examples:
  conclave demo          see a whole run in a minute, with no key
  conclave init          set a goal for the repository that you are in
  conclave start         check the goal, and set the team to work
  conclave approve 3     merge win 3";

/// Runs a team of coding agents on a goal with a number, and proves each win before you merge it.
#[derive(Parser)]
#[command(name = "conclave", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Set a goal: write conclave.toml for this repository
    #[command(
        after_help = "Example:\n  conclave init --yes --goal \"Halve the p95\" --measure \"make bench\" --gate \"make test\" --usd 40"
    )]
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
    /// Build PRDs, and deliver each only on evidence. Exits with 0 if all is delivered, 1 if some is open, 2 if blocked
    #[command(
        after_help = "Examples:\n  conclave batch docs/PRDs --dry-run\n  conclave batch docs/PRDs/search.md docs/PRDs/export.md"
    )]
    Batch(batch::BatchArgs),
    /// Build a plan in rounds, or go on with one. Exits as `batch` does
    #[command(after_help = "Example:\n  conclave rounds --plan docs/plan.md --mode claude-only --local --rounds 2")]
    Rounds(rounds::RoundsArgs),
    /// Have several models research, plan and build a topic, each reviewing the first
    #[command(after_help = "Example:\n  conclave drive \"Add export to CSV\" --alpha opus --peers sol,r1")]
    Drive(drive::DriveArgs),
    /// Open a focus to deliberate on, or list them
    Focus {
        name: Vec<String>,
        /// What it is about
        #[arg(short, long, requires = "name")]
        prompt: Option<String>,
    },
    /// Run one stage on the active focus
    Stage {
        /// research, plan or execute
        stage: Matter,
        #[arg(long, value_name = "N", default_value_t = 1)]
        rounds: u32,
        #[command(flatten)]
        seats: drive::Seats,
    },
    /// Make each seat's last version of a stage its final one
    Seal { stage: Matter },
    /// Propose peers from the CLIs that are installed
    Handshake {
        /// Write them to .paircode/peers.yaml
        #[arg(long)]
        write: bool,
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
    #[command(after_help = "Example:\n  conclave devils \"Why is the tail still slow?\" --only r1 --print")]
    Devils(devils::DevilsArgs),
    /// List or search the Devils' ideas, or send one to a lane
    Ideas {
        /// Words that must all be in it
        words: Vec<String>,
        /// Make an idea a lane's task
        #[arg(long, num_args = 2, value_names = ["IDEA", "LANE"])]
        send: Option<Vec<String>>,
        /// Print JSON for scripts
        #[arg(long)]
        json: bool,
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
    Guest,
    #[command(hide = true)]
    Bridge(crate::sandbox::Bridge),
    #[command(hide = true)]
    Warden(crate::sandbox::warden::Args),
    /// Run a command while holding a lock. The engine's measurements hold `bench`
    #[command(after_help = "Example:\n  conclave lock gpu -- python bench.py")]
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
    #[command(after_help = "Example:\n  conclave status --json | jq .best")]
    Status {
        /// Print JSON for scripts
        #[arg(long)]
        json: bool,
        /// Keep it current until Ctrl-C. With --json, print a line for each change
        #[arg(long)]
        watch: bool,
    },
    /// Show the board, or post a line to it
    #[command(after_help = "Examples:\n  conclave board Decisions No new dependencies\n  conclave board Claims")]
    Board {
        /// Claims, Results, Handoffs, Requests or Decisions
        section: Option<Section>,
        /// The line to post
        #[arg(allow_hyphen_values = true)]
        words: Vec<String>,
        /// How many of the latest lines to show [default: 100, and all decisions]
        #[arg(long, value_name = "N")]
        last: Option<u32>,
        /// Print JSON for scripts
        #[arg(long)]
        json: bool,
    },
    /// Release your claims
    Release {
        /// Only those with these words
        words: Vec<String>,
        /// Whose claims
        #[arg(long, value_name = "NAME", env = "CONCLAVE_NAME")]
        from: Option<String>,
    },
    /// Show another lane a file or folder that you have committed (for Cardinals)
    #[command(after_help = "Example:\n  conclave handoff layer kernels/gemv.cu \"1.4 times as fast for m = 1\"")]
    Handoff {
        lane: String,
        path: PathBuf,
        /// What it is
        words: Vec<String>,
    },
    /// Ask the Dean, or with no words open your own agent as the Dean
    #[command(
        after_help = "Examples:\n  conclave dean \"Make search twice as fast, two days, $40\"\n  conclave dean How is it going"
    )]
    Dean { words: Vec<String> },
    /// Serve this repository's run as MCP tools on standard input and output
    #[command(after_help = "Example:\n  claude mcp add conclave -- conclave mcp")]
    Mcp,
    /// Put Conclave's skills where claude, codex, gemini and opencode look for them
    Install {
        /// Set aside other skills of the same names, until `uninstall`
        #[arg(long)]
        force: bool,
    },
    /// Take the skills out again
    Uninstall,
    /// Write the report, as Markdown and as one HTML page
    Report {
        /// Also write it to this file or folder
        #[arg(long, value_name = "PATH")]
        out: Option<PathBuf>,
        /// An earlier run, by its number in `conclave runs`
        #[arg(long, value_name = "N")]
        run: Option<u32>,
    },
    /// List, make or revoke tokens for the HTTP API
    #[command(after_help = "Example:\n  conclave tokens --new grafana")]
    Tokens {
        /// Print a new one that only reads
        #[arg(long, value_name = "NAME", conflicts_with = "revoke")]
        new: Option<String>,
        /// Let the new one act as you, and merge too
        #[arg(long, requires = "new")]
        may_act: bool,
        #[arg(long, value_name = "ID")]
        revoke: Option<u32>,
        /// Print JSON for scripts
        #[arg(long)]
        json: bool,
    },
    /// Print the completions for a shell
    #[command(
        after_help = "Example:\n  conclave completions bash > ~/.local/share/bash-completion/completions/conclave"
    )]
    Completions { shell: clap_complete::Shell },
    /// Show the end of a Cardinal's latest session
    Logs {
        name: String,
        /// How many lines
        #[arg(short = 'n', default_value_t = 40)]
        lines: usize,
        /// Go on printing until the session ends
        #[arg(short, long)]
        follow: bool,
        /// Print each entry as a line of JSON
        #[arg(long)]
        json: bool,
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
    #[command(after_help = "Example:\n  conclave reject 3 It doubles the memory")]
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
    Runs {
        /// Print JSON for scripts
        #[arg(long)]
        json: bool,
    },
    /// Offer a closed win's change again
    Recheck { id: String },
    /// Change the budget of the run that is under way
    #[command(arg_required_else_help = true)]
    Budget(run::BudgetArgs),
    /// End the run, write its report, and check that all is pushed. Proved wins can still be merged
    #[command(after_help = "Example:\n  conclave end --out ~/notes")]
    End {
        /// Do not wait for running sessions; their work is kept
        #[arg(long)]
        now: bool,
        /// Also write the report to this file or folder
        #[arg(long, value_name = "PATH")]
        out: Option<PathBuf>,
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
        /// Print JSON for scripts
        #[arg(long)]
        json: bool,
    },
    /// Give one Cardinal an instruction for its next session
    #[command(after_help = "Example:\n  conclave tell query Try a trie next --now")]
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
        /// The sender's name on the board
        #[arg(long, value_name = "NAME", env = "CONCLAVE_NAME")]
        from: Option<String>,
    },
    /// Copy every run, commit and transcript to a new folder. The server may be running
    Backup { folder: PathBuf },
    /// Put a backup in the place of this repository's state, which is set aside
    Restore { folder: PathBuf },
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

impl Command {
    /// The others are about this machine, wherever the run is.
    pub fn belongs_to_the_run(&self) -> bool {
        match self {
            Self::Dean { words } => !words.is_empty(),
            Self::Init(_) | Self::Demo { .. } | Self::Install { .. } | Self::Uninstall | Self::Completions { .. } => {
                false
            }
            Self::Guest | Self::Bridge(_) | Self::Warden(_) | Self::CallModel(_) => false,
            _ => true,
        }
    }
}

//! conclave.toml. docs/config.md describes every key.

pub mod buddy;
mod budget;
mod commission;
mod hosts;
pub mod linchpin;
mod notify;
pub mod paircode;
mod parse;
mod seats;
mod strays;
mod validate;

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use conclave_protocol::{Better, Caps, Margin, Metric};
use serde::{Deserialize, Serialize};

pub use self::commission::*;
pub use self::hosts::{HERE, Host, HostKind};
pub use self::notify::Notify;
pub use self::parse::{ConfigError, MAX_BYTES, parse};
pub use self::seats::Route;
pub use self::validate::{RUNNERS, is_name};
use crate::prices::Price;
use crate::verdict::{LEAST_MARGIN, MAX_PAIRS, WinTest};

pub const CONFIG_FILE: &str = "conclave.toml";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub conclave: About,
    pub measure: Option<Measure>,
    pub measures: BTreeMap<String, Measure>,
    pub judge: Option<Judge>,
    pub verify: Verify,
    pub budget: Caps,
    pub prices: BTreeMap<String, Price>,
    pub providers: BTreeMap<String, Provider>,
    #[serde(rename = "loop")]
    pub pace: Pace,
    pub sandbox: Sandbox,
    pub cardinals: Vec<Member>,
    pub devils: Vec<Member>,
    pub reviewers: Vec<Member>,
    /// Members that work only as fallbacks.
    pub spares: Vec<Member>,
    pub dean: Option<Member>,
    pub pope: Pope,
    pub compute: Compute,
    pub hosts: BTreeMap<String, Host>,
    pub profile: Profile,
    pub delivery: Delivery,
    pub commission: Option<Commission>,
    /// The keys that conclave-team would have ignored too.
    #[serde(skip)]
    pub ignored: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct About {
    pub name: String,
    pub goal: String,
    pub done_when: String,
    pub budget: String,
    pub rules: Vec<String>,
    pub base_branch: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Measure {
    pub command: String,
    pub pattern: Option<String>,
    pub better: Option<Better>,
    pub unit: Option<String>,
    pub target: Option<f64>,
    pub margin: Option<ChosenMargin>,
    pub max_pairs: Option<usize>,
    /// How much worse a win on another measure may make it.
    pub tolerance: Option<ChosenMargin>,
    pub serve: Option<String>,
    pub ready: Option<String>,
    /// False where a saving in the reported time need not show in the command's own.
    pub cross_check: Option<bool>,
    pub host: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Judge {
    pub command: String,
    pub pattern: Option<String>,
    pub token_env: Option<String>,
    pub per_day: u32,
    #[serde(default)]
    pub granted: u32,
}

impl Measure {
    pub fn metric(&self, name: &str) -> Metric {
        let timed = self.pattern.is_none().then(|| "s".to_owned());
        let unit = self.unit.clone().or(timed).unwrap_or_default();
        Metric { name: name.into(), unit, better: self.better.unwrap_or_default(), target: self.target }
    }

    /// How many of its units make a second, where it is a time.
    pub fn units_per_second(&self) -> Option<f64> {
        match self.metric("").unit.trim().trim_end_matches('.').to_lowercase().as_str() {
            "ns" | "nanoseconds" => Some(1e9),
            "us" | "µs" | "μs" | "microseconds" => Some(1e6),
            "ms" | "msec" | "milliseconds" => Some(1000.0),
            "s" | "sec" | "secs" | "seconds" => Some(1.0),
            "min" | "minutes" => Some(1.0 / 60.0),
            _ => None,
        }
    }

    /// `measured` is the margin where conclave.toml sets none.
    pub fn win_test(&self, measured: Option<Margin>) -> WinTest {
        let margin = self.margin.map(Into::into).or(measured).unwrap_or(LEAST_MARGIN);
        WinTest {
            better: self.better.unwrap_or_default(),
            margin,
            max_pairs: self.max_pairs.unwrap_or(MAX_PAIRS),
            may_lose: None,
        }
    }

    /// Only asks whether a change makes it worse.
    pub fn guard_test(&self, measured: Option<Margin>) -> WinTest {
        let test = self.win_test(measured);
        WinTest {
            margin: self.tolerance.map_or(test.margin, Into::into),
            max_pairs: test.max_pairs.max(MAX_PAIRS),
            // The margin can be far under the noise, where a harmless change loses half of its pairs.
            may_lose: Some(if self.tolerance.is_some() { 0.5 } else { 0.7 }),
            ..test
        }
    }
}

/// Written as "2%", or as a number in the measure's own unit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "toml::Value", into = "toml::Value")]
pub struct ChosenMargin(Margin);

impl TryFrom<toml::Value> for ChosenMargin {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        let percent = value.as_str().and_then(|text| text.strip_suffix('%')?.trim().parse::<f64>().ok());
        let amount = value.as_float().or(value.as_integer().map(|whole| whole as f64));
        match (percent, amount) {
            (Some(percent @ 0.0..100.0), _) => Ok(Self(Margin::Relative(percent / 100.0))),
            (_, Some(amount @ 0.0..f64::INFINITY)) => Ok(Self(Margin::Absolute(amount))),
            _ => Err("it must be a share such as \"2%\", or an amount in the measure's unit such as 0.5"),
        }
    }
}

impl From<ChosenMargin> for toml::Value {
    fn from(margin: ChosenMargin) -> Self {
        match margin.0 {
            Margin::Relative(share) => format!("{}%", share * 100.0).into(),
            Margin::Absolute(amount) => amount.into(),
            Margin::Exact => 0.into(),
        }
    }
}

impl From<ChosenMargin> for Margin {
    fn from(margin: ChosenMargin) -> Self {
        margin.0
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Verify {
    pub setup: Option<String>,
    pub copy: Vec<String>,
    pub gates: Vec<String>,
    pub protected: Vec<String>,
    pub hidden: Option<String>,
    pub security_critical: Vec<String>,
    /// Whether to choose a reviewer where conclave.toml names none.
    pub review: bool,
    pub timeout_min: f64,
    pub host: String,
}

impl Default for Verify {
    fn default() -> Self {
        Self {
            setup: None,
            copy: Vec::new(),
            gates: Vec::new(),
            protected: Vec::new(),
            hidden: None,
            security_critical: Vec::new(),
            review: true,
            timeout_min: 30.0,
            host: String::new(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Provider {
    pub kind: ProviderKind,
    pub base_url: Option<String>,
    pub api_key_env: Option<String>,
    /// A subscription, in place of a key.
    pub login: Option<Login>,
    pub headers: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Login {
    Claude,
    Chatgpt,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProviderKind {
    #[default]
    Openai,
    Anthropic,
    Gemini,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pace {
    pub session_timeout_min: f64,
    pub stall_min: f64,
    pub lock_min: f64,
    pub fetch_s: f64,
    pub keep_gb: f64,
    pub pause_between_s: f64,
    pub backoff_s: f64,
    pub fast_exit_s: f64,
    pub max_sessions: u32,
    pub devils_after: u32,
    pub wake_dean: bool,
    pub dean_rest_s: f64,
    pub push: bool,
}

impl Default for Pace {
    fn default() -> Self {
        Self {
            session_timeout_min: 90.0,
            stall_min: 20.0,
            lock_min: 10.0,
            fetch_s: 60.0,
            keep_gb: 10.0,
            pause_between_s: 30.0,
            backoff_s: 900.0,
            fast_exit_s: 300.0,
            max_sessions: 0,
            devils_after: 3,
            wake_dean: true,
            dean_rest_s: 60.0,
            push: true,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SandboxKind {
    Auto,
    Bubblewrap,
    Landlock,
    None,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self { kind: SandboxKind::Auto, network: true, read: Vec::new(), write: Vec::new(), env: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    pub kind: SandboxKind,
    pub network: bool,
    /// More paths that sessions, but no checks, may write.
    pub write: Vec<String>,
    /// More paths that sessions and checks may read.
    pub read: Vec<String>,
    /// More of the server's environment variables that they are given.
    pub env: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Member {
    pub name: String,
    pub runner: String,
    pub model: Option<String>,
    pub provider: Option<String>,
    pub lane: String,
    pub paths: Vec<String>,
    /// The measure that its wins must beat. Empty for the goal's.
    pub measure: String,
    pub command: Vec<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub persona: Option<String>,
    pub family: Option<String>,
    pub fallback: Vec<String>,
    /// False where its CLI must reach a provider by itself.
    pub gateway: Option<bool>,
    /// In rounds, it builds only what is spelled out.
    pub cheap: bool,
    pub host: String,
    /// What it may do as a peer in a deliberation.
    pub mode: conclave_protocol::PeerMode,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pope {
    pub notify: Option<Notify>,
    pub approve: Vec<String>,
    pub auto_merge: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Compute {
    pub backend: Backend,
    pub exec_prefix: Vec<String>,
    pub remote_dir: String,
    pub locks: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Backend {
    #[default]
    Local,
    Remote,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    pub plan: Option<String>,
    /// Such as `Name <address>`.
    pub author: Option<String>,
    /// No added line may match it, but in the paths that the next one matches.
    pub ratchet: Option<String>,
    pub ratchet_skip: Option<String>,
}

impl Profile {
    pub fn identity(&self) -> Option<(String, String)> {
        let (name, address) = self.author.as_ref()?.trim().strip_suffix('>')?.split_once('<')?;
        let is_plain = |text: &str| !text.trim().is_empty() && !text.contains(['<', '>', '\n']);
        (is_plain(name) && is_plain(address)).then(|| (name.trim().into(), address.trim().into()))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Delivery {
    pub via: Option<Via>,
    pub poll_s: f64,
}

impl Default for Delivery {
    fn default() -> Self {
        Self { via: None, poll_s: 60.0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Via {
    Merge,
    Branch,
    Pr,
}

impl Config {
    pub fn cardinal(&self, name: &str) -> Option<&Member> {
        self.cardinals.iter().find(|member| member.name == name)
    }

    /// By name. The goal's comes first, and its name is empty.
    pub fn all_measures(&self) -> impl Iterator<Item = (&str, &Measure)> {
        self.measure
            .iter()
            .map(|measure| ("", measure))
            .chain(self.measures.iter().map(|(name, it)| (name.as_str(), it)))
    }

    /// The measure that a lane's wins must beat. For a piece of work, each is only a guard.
    pub fn measure_of(&self, lane: &str) -> Option<(&str, &Measure)> {
        let own = self.cardinal(lane).map_or("", |member| &member.measure);
        self.all_measures().find(|(name, _)| *name == own && self.commission.is_none())
    }

    /// The commands whose results decide a proof. A service is the code under test, and is not among them.
    pub fn checks(&self) -> impl Iterator<Item = &String> {
        let measures = self.all_measures().map(|(_, measure)| &measure.command);
        let relayed = self.hosts.values().flat_map(|host| &host.gates);
        self.verify.gates.iter().chain(relayed).chain(measures).chain(self.judge.iter().map(|judge| &judge.command))
    }

    /// Differs between two configs whose numbers cannot be compared. It is never stored.
    pub fn measures_fingerprint(&self) -> u64 {
        let each = self.all_measures().map(|(name, it)| {
            (
                name,
                &it.command,
                &it.pattern,
                &it.serve,
                self.host_of(it),
                it.better == Some(Better::Higher),
                it.pattern.is_none().then(|| it.metric(name).unit),
            )
        });
        BuildHasherDefault::<DefaultHasher>::new().hash_one(each.collect::<Vec<_>>())
    }

    /// Differs between two configs whose checks could give different results. It is never stored.
    pub fn checks_fingerprint(&self) -> u64 {
        let Self { verify, sandbox, .. } = self;
        let checks = (
            self.all_measures().map(|(_, measure)| &measure.ready).collect::<Vec<_>>(),
            &verify.setup,
            &verify.copy,
            (
                &verify.gates,
                &verify.host,
                self.hosts
                    .iter()
                    .filter(|(_, it)| !it.gates.is_empty())
                    .map(|(name, it)| (name, &it.gates))
                    .collect::<Vec<_>>(),
            ),
            &verify.hidden,
            &sandbox.read,
            &sandbox.env,
            sandbox.network,
            sandbox.kind as u8,
        );
        BuildHasherDefault::<DefaultHasher>::new().hash_one((self.measures_fingerprint(), checks))
    }
}

/// Whether a number can be a budget or a time limit.
pub fn is_amount(value: f64) -> bool {
    value > 0.0 && value <= 1e6
}

//! Caps on money and time, and what has been spent against them.

use serde::{Deserialize, Serialize};

use crate::{Run, Time, Usd, show};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cap {
    Usd,
    Hours,
    DayUsd,
    DayHours,
    LaneUsd,
    LaneHours,
}

impl Cap {
    pub const ALL: [Self; 6] = [Self::Usd, Self::Hours, Self::DayUsd, Self::DayHours, Self::LaneUsd, Self::LaneHours];

    /// Its name in conclave.toml and in [`Caps`].
    pub fn key(self) -> &'static str {
        ["usd", "hours", "day_usd", "day_hours", "lane_usd", "lane_hours"][self as usize]
    }

    pub fn is_money(self) -> bool {
        matches!(self, Self::Usd | Self::DayUsd | Self::LaneUsd)
    }

    pub fn reached(self) -> &'static str {
        match self {
            Self::Usd => "the budget is spent",
            Self::Hours => "the time is up",
            Self::DayUsd => "today's budget is spent",
            Self::DayHours => "today's hours are used",
            Self::LaneUsd => "the lane's budget is spent",
            Self::LaneHours => "the lane's hours are used",
        }
    }

    /// Such as "$5.00 a day".
    pub fn show(self, amount: f64) -> String {
        let amount =
            if self.is_money() { Usd::from_dollars(amount).to_string() } else { format!("{} h", show::number(amount)) };
        format!("{amount}{}", ["", " a day", " a lane"][self as usize / 2])
    }
}

/// The caps that somebody names: the `[budget]` table, or a change to the budget.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Caps {
    pub usd: Option<f64>,
    pub hours: Option<f64>,
    pub day_usd: Option<f64>,
    pub day_hours: Option<f64>,
    pub lane_usd: Option<f64>,
    pub lane_hours: Option<f64>,
}

impl Caps {
    pub fn get(self, cap: Cap) -> Option<f64> {
        [self.usd, self.hours, self.day_usd, self.day_hours, self.lane_usd, self.lane_hours][cap as usize]
    }

    pub fn or(self, other: Self) -> Self {
        let [usd, hours, day_usd, day_hours, lane_usd, lane_hours] =
            Cap::ALL.map(|cap| self.get(cap).or(other.get(cap)));
        Self { usd, hours, day_usd, day_hours, lane_usd, lane_hours }
    }
}

/// There is always a cap on the run's dollars and hours, by default if not by choice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Budget {
    pub set: Caps,
    /// What `conclave.budget` says in words.
    pub in_words: Caps,
}

impl Budget {
    const DEFAULT: Caps =
        Caps { usd: Some(25.0), hours: Some(24.0), day_usd: None, day_hours: None, lane_usd: None, lane_hours: None };

    pub fn get(self, cap: Cap) -> Option<f64> {
        self.set.or(self.in_words).or(Self::DEFAULT).get(cap)
    }

    pub fn usd(self) -> Usd {
        Usd::from_dollars(self.get(Cap::Usd).unwrap_or_default())
    }

    pub fn hours(self) -> f64 {
        self.get(Cap::Hours).unwrap_or_default()
    }

    /// The default cap is on billed money only. One that the user chose counts a subscription's tokens too.
    pub fn counts_subscriptions(self, cap: Cap) -> bool {
        self.set.or(self.in_words).get(cap).is_some()
    }

    /// Every cap, and where it came from.
    pub fn describe(self) -> String {
        let each = Cap::ALL.into_iter().filter_map(|cap| {
            let origin = match (self.set.get(cap), self.in_words.get(cap)) {
                (Some(_), _) => "",
                (None, Some(_)) => " (from the budget in words)",
                (None, None) if cap.is_money() => " of billed money (the default)",
                (None, None) => " (the default)",
            };
            Some(format!("{}{origin}", cap.show(self.get(cap)?)))
        });
        each.collect::<Vec<_>>().join(", ")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spend {
    pub total: Usd,
    /// The part that is not a provider's own count at a known, billed price.
    pub estimated: Usd,
    /// The part of that which a subscription covers.
    pub on_subscription: Usd,
}

impl Spend {
    pub fn add(&mut self, cost: Usd, basis: Basis) {
        self.total += cost;
        self.estimated += if basis == Basis::Billed { Usd(0) } else { cost };
        self.on_subscription += if basis == Basis::Subscription { cost } else { Usd(0) };
    }
}

/// How a charge is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    Billed,
    Subscription,
    UnknownPrice,
    CutOff,
    /// The traffic did not pass the gateway.
    CliRecords,
    HostTime,
}

impl Basis {
    pub fn words(self) -> &'static str {
        match self {
            Self::Billed => "billed",
            Self::Subscription => "estimate: subscription at list price",
            Self::UnknownPrice => "estimate: unknown price",
            Self::CutOff => "estimate: cut off",
            Self::HostTime => "estimate: a host's time",
            Self::CliRecords => "best effort: the CLI's own records",
        }
    }
}

/// One UTC day.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Day {
    pub began: Time,
    pub spent: Spend,
    /// The time in which some Cardinal worked, up to `working_since`.
    pub worked_s: f64,
    pub working_since: Option<Time>,
    pub judge_runs: u32,
}

impl Run {
    /// How much of the run's dollar cap is used.
    pub fn counted(&self) -> Usd {
        match self.budget.counts_subscriptions(Cap::Usd) {
            true => self.spent.total,
            false => self.spent.total - self.spent.on_subscription,
        }
    }

    pub fn elapsed_s(&self, now: Time) -> f64 {
        self.started_at.map_or(0.0, |start| self.ended_at.unwrap_or(now).seconds_since(start))
    }
}

/// A run's spend, cut each way, largest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    pub by_lane: Vec<Share>,
    pub by_role: Vec<Share>,
    pub by_model: Vec<Share>,
    pub by_basis: Vec<Share>,
    /// The start of each hour with any spend, in order.
    pub by_hour: Vec<(Time, Usd)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Share {
    pub name: String,
    pub usd: Usd,
    pub calls: u64,
    pub tokens: u64,
}

impl Cost {
    pub fn cuts(&self) -> [(&'static str, &[Share]); 4] {
        [("Seat", &self.by_lane), ("Role", &self.by_role), ("Model", &self.by_model), ("Basis", &self.by_basis)]
    }

    /// Dollars an hour, over this clock hour and the one before.
    pub fn burn_rate(&self, run: &Run, now: Time) -> Option<f64> {
        let since = Time(now.0 - now.0.rem_euclid(3_600_000) - 3_600_000);
        let recent: f64 = self.by_hour.iter().filter(|(hour, _)| *hour >= since).map(|(_, usd)| usd.dollars()).sum();
        let seconds = now.seconds_since(since.max(run.started_at?)).max(1.0);
        (recent > 0.0 && run.ended_at.is_none()).then(|| recent * 3600.0 / seconds)
    }

    /// When the dollar cap is reached at that rate, if that is before the time is up.
    pub fn runs_out(&self, run: &Run, now: Time) -> Option<Time> {
        let counted_share = run.counted().dollars() / run.spent.total.dollars();
        let hours = (run.budget.usd() - run.counted()).dollars() / (self.burn_rate(run, now)? * counted_share);
        Some(now.plus_seconds(hours * 3600.0)).filter(|at| Some(*at) < run.deadline())
    }
}

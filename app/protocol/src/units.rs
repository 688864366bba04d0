//! Ids, times and money.

use std::fmt;
use std::ops::{Add, AddAssign, Sub};

use serde::{Deserialize, Serialize};

macro_rules! ids {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
        pub struct $name(pub u32);

        impl $name {
            /// Steps this counter and returns the new id.
            pub fn take_next(&mut self) -> Self {
                self.0 += 1;
                *self
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

ids!(RunId, LaneId, SessionId, WinId, PostId, CallId, RoundId, IdeaId, CounselId, DriveId);

/// A git object id, in hex.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Oid(pub String);

impl Oid {
    pub fn short(&self) -> &str {
        self.0.get(..8).unwrap_or(&self.0)
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A change, named by the git trees on either side of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Trees {
    pub before: Oid,
    pub after: Oid,
}

/// Milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", serde(from = "f64"))]
pub struct Time(pub i64);

impl Time {
    pub fn plus_seconds(self, seconds: f64) -> Self {
        Self(self.0.saturating_add((seconds * 1000.0) as i64))
    }

    /// When the UTC day that it is in began.
    pub fn day(self) -> Self {
        Self(self.0 - self.0.rem_euclid(86_400_000))
    }

    pub fn next_day(self) -> Self {
        self.day().plus_seconds(86400.0)
    }

    pub fn seconds_since(self, earlier: Self) -> f64 {
        (self.0 - earlier.0) as f64 / 1000.0
    }
}

/// Billionths of a dollar, so that sums of token prices are exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", serde(from = "f64"))]
pub struct Usd(pub u64);

impl Usd {
    pub fn from_dollars(dollars: f64) -> Self {
        Self((dollars * 1e9).round() as u64)
    }

    pub fn dollars(self) -> f64 {
        self.0 as f64 / 1e9
    }
}

impl Add for Usd {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Usd {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl AddAssign for Usd {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            1..5_000_000 => f.write_str("<$0.01"),
            _ => write!(f, "${:.2}", self.dollars()),
        }
    }
}

// A browser has only floats, and a provider or an agent can name an amount or a time too large for one to be whole.
impl From<f64> for Time {
    fn from(milliseconds: f64) -> Self {
        Self(milliseconds as i64)
    }
}

impl From<f64> for Usd {
    fn from(billionths: f64) -> Self {
        Self(billionths as u64)
    }
}

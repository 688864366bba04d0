//! Types that cross the wire, and how they read as text. Shared by the server, the CLI and the browser,
//! so it depends on serde alone.
//!
//! Records are stored as they are serialised here: a new field needs `#[serde(default)]`.

mod action;
mod board;
mod budget;
mod dean;
mod devils;
mod diff;
mod drive;
mod goal;
mod lane;
mod mark;
mod phone;
mod review;
mod run;
mod seat;
pub mod show;
mod snapshot;
mod transcript;
mod units;
mod win;
mod work;

pub use action::*;
pub use board::*;
pub use budget::*;
pub use dean::*;
pub use devils::*;
pub use diff::*;
pub use drive::*;
pub use goal::*;
pub use lane::*;
pub use mark::*;
pub use phone::*;
pub use review::*;
pub use run::*;
pub use seat::*;
pub use snapshot::*;
pub use transcript::*;
pub use units::*;
pub use win::*;
pub use work::*;

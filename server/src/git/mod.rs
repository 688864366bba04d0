//! Git on the host: the user's repository and the engine's mirror. Never a folder that an agent could write.

mod colours;
mod command;
mod diff;
mod land;
mod layout;
mod mirror;
mod objects;
mod remote;
mod three_way;
mod user;

pub use command::Git;
pub use diff::Inspected;
pub use mirror::Mirror;
pub use objects::{Objects, SYNC_MESSAGE};
pub use three_way::CONFLICT_MARKER;
pub use user::{Identity, UserRepo};

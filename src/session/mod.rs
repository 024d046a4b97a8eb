//! The rules of OWOP around a [`Batcher`](crate::Batcher): the handshake, ranks, quotas, cursors
//! and chat. Like the Batcher, this does no I/O and reads no clock.
//!
//! A connection starts as a [`Session`]. Once that has named its world, it joins the world's
//! [`Room`]. The [`hub`](crate::hub) does all of this for a host that wants no say in it.

mod chat;
mod config;
mod crowd;
mod cursors;
mod event;
mod handshake;
mod login;
mod packets;
mod player;
mod quota;
mod room;
mod rules;
mod sending;
mod spots;
mod updates;
mod visitor;

pub use config::SessionConfig;
pub use event::{Dismissal, RoomEvent};
pub use handshake::Session;
pub use player::Player;
pub use room::{Room, Transmit};
pub use visitor::Visitor;

pub(crate) use sending::encode_text;

//! Cursors and departures as messages.

use crate::codec::server::CURSOR_UPDATE_BYTES;
use crate::codec::{CursorUpdate, Message, ServerPacket, WorldUpdate};

/// The limit of both one-byte counts in a 0x01.
const MAX_COUNT: usize = 255;

/// The fewest messages of at most `cap` bytes that carry all of this.
#[inline]
pub(super) fn messages(
    mut cursors: &[CursorUpdate],
    mut left: &[u32],
    cap: usize,
) -> impl Iterator<Item = Message> {
    let room = cap / CURSOR_UPDATE_BYTES - 1;
    std::iter::from_fn(move || {
        let moves = cursors.split_off(..cursors.len().min(MAX_COUNT).min(room))?;
        let gone = left.split_off(..left.len().min(MAX_COUNT).min(4 * (room - moves.len())))?;
        let update =
            WorldUpdate { cursors: moves.into(), left: gone.into(), ..WorldUpdate::default() };
        (moves.len() + gone.len() > 0)
            .then(|| Message::Binary(ServerPacket::WorldUpdate(update).to_bytes()))
    })
}

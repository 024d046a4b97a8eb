//! Players' binary messages: who may do what, and how often.

use std::time::Instant;

use super::player::Player;
use super::{Dismissal, Room};
use crate::batcher::{Protection, RequestError};
use crate::canvas::Edit;
use crate::codec::{ClientPacket, Phase, Rank};
use crate::hook::ViewerId;

/// How far from its cursor a player below admin may set a pixel.
const REACH_IN_CHUNKS: i64 = 4;

impl Room {
    /// Takes a player's binary message. One that breaks the protocol [removes](super::RoomEvent::Left)
    /// the player. An edit that it may not make is dropped.
    ///
    /// # Errors
    /// [`RequestError::Busy`] has changed nothing and cost no quota: pass the same message again
    /// after [`Event::Resume`](crate::batcher::Event::Resume).
    pub fn handle_binary(
        &mut self,
        viewer: ViewerId,
        message: &[u8],
        now: Instant,
    ) -> Result<(), RequestError> {
        let player = self.players.all.get_mut(&viewer).ok_or(RequestError::UnknownViewer)?;
        match self.config.codec.decode_client(message, Phase::Joined) {
            Err(error) => self.remove(viewer, Some(Dismissal::BadMessage(error))),
            Ok(ClientPacket::Join(_)) => unreachable!("a join decodes only while joining"),
            Ok(ClientPacket::RankCheck(claimed)) => {
                if claimed > player.rank as u8 {
                    self.remove(viewer, Some(Dismissal::FalseRank));
                }
            }
            Ok(ClientPacket::ChunkRequest(pos)) => {
                self.batcher.handle_chunk_request(viewer, pos)?
            }
            Ok(ClientPacket::ChunkBatchRequest(chunks)) => {
                self.batcher.handle_batch_request(viewer, chunks.iter())?
            }
            Ok(ClientPacket::LodRequest(request)) => {
                if let Some(area) = request.regions() {
                    self.batcher.handle_lod_request(viewer, area)?;
                }
            }
            Ok(ClientPacket::Move(cursor)) => {
                player.moved |= player.cursor.replace(cursor) != Some(cursor);
                self.cursors.changed |= player.moved;
            }
            Ok(ClientPacket::Edit(edit)) => {
                let rank = player.rank;
                if !may_make(player, &edit)
                    || self.edit_filters.iter().any(|allows| !allows(viewer, rank, &edit))
                {
                    return Ok(());
                }
                let quota = match edit {
                    Edit::Protect(..) => &mut player.protect_quota,
                    _ => &mut player.pixel_quota,
                };
                if rank == Rank::Admin || quota.has_token(now) {
                    let protection = if rank >= Rank::Moderator {
                        Protection::Override
                    } else {
                        Protection::Respect
                    };
                    self.batcher.handle_edit(viewer, edit, protection, now)?;
                    quota.spend(now);
                }
            }
        }
        Ok(())
    }
}

fn may_make(player: &Player, edit: &Edit<'_>) -> bool {
    let Edit::SetPixel(pos, _) = edit else { return player.rank >= Rank::Moderator };
    // A cursor is in sixteenths of a pixel, and starts at the origin.
    let (x, y) = player.cursor.map_or((0, 0), |cursor| (cursor.x >> 8, cursor.y >> 8));
    let (dx, dy) = (i64::from(pos.chunk().x() - x), i64::from(pos.chunk().y() - y));
    player.rank == Rank::Admin
        || player.rank >= Rank::User && dx * dx + dy * dy <= REACH_IN_CHUNKS.pow(2)
}

//! Players' binary messages: who may do what, and how often.

use std::time::Instant;

use super::quota::{Quota, Rate};
use super::spots::chunk_under;
use super::{Dismissal, Player, Room, SessionConfig};
use crate::batcher::{Protection, RequestError};
use crate::canvas::Edit;
use crate::codec::{ClientPacket, Phase, Rank};
use crate::hook::ViewerId;

/// How far from its cursor a player below admin may set a pixel.
const REACH_IN_CHUNKS: i64 = 4;
const PROTECT_RATE: Rate = (5_000, 7);

impl Room {
    /// Takes a player's binary message. One that breaks the protocol [removes](super::RoomEvent::Left)
    /// the player. An edit that it may not make is dropped, and the player is told why: each reason
    /// once in 5 s.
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
        let player = self.players.get_mut(&viewer).ok_or(RequestError::UnknownViewer)?;
        match self.config.codec.decode_client(message, Phase::Joined) {
            Err(error) => self.remove(viewer, Some(Dismissal::BadMessage(error))),
            Ok(ClientPacket::Join(_)) => unreachable!("a join decodes only while joining"),
            Ok(ClientPacket::RankCheck(claimed)) => {
                if !player.may_claim(claimed) {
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
                if std::mem::replace(&mut player.cursor, cursor) != cursor {
                    self.cursors.note_move(player);
                }
                let region = chunk_under(cursor).region();
                if player.region.replace(region) != Some(region) {
                    self.batcher.set_cursor(viewer, region);
                }
            }
            Ok(ClientPacket::Edit(edit)) => match judge(player, &self.config, &edit, now) {
                Ok(()) => self.take_edit(viewer, edit, now)?,
                Err(reason) => self.explain_dropped_edit(viewer, reason, now),
            },
        }
        Ok(())
    }

    fn take_edit(
        &mut self,
        viewer: ViewerId,
        edit: Edit<'_>,
        now: Instant,
    ) -> Result<(), RequestError> {
        if !self.rules.edits.is_empty() && self.batcher.admit_edit(viewer, edit.chunk())?.is_none()
        {
            let player = &self.players[&viewer];
            let ruling = self.rules.edits.iter().try_for_each(|rule| rule(self, player, &edit));
            if let Err(reason) = ruling {
                self.explain_dropped_edit(viewer, &reason, now);
                return Ok(());
            }
        }
        let player = self.players.get_mut(&viewer).ok_or(RequestError::UnknownViewer)?;
        let protection =
            if player.rank >= Rank::Moderator { Protection::Override } else { Protection::Respect };
        self.batcher.handle_edit_by(
            viewer,
            player.visitor.author.as_ref(),
            edit,
            protection,
            now,
        )?;
        if player.rank < Rank::Admin {
            let (quota, rate) = quota_for(player, &self.config, &edit);
            quota.spend(rate, now);
        }
        Ok(())
    }

    pub(super) fn explain_dropped_edit(&mut self, viewer: ViewerId, reason: &str, now: Instant) {
        if self.players.get_mut(&viewer).is_some_and(|player| player.is_news(reason, now)) {
            self.refuse(viewer, &format!("Your edit was refused: {reason}."));
        }
    }
}

/// The protocol's own rules.
fn judge(
    player: &mut Player,
    config: &SessionConfig,
    edit: &Edit<'_>,
    now: Instant,
) -> Result<(), &'static str> {
    // A cursor is in sixteenths of a pixel.
    let (x, y) = (player.cursor.x >> 8, player.cursor.y >> 8);
    let (dx, dy) = (i64::from(edit.chunk().x() - x), i64::from(edit.chunk().y() - y));
    match (player.rank, edit) {
        (Rank::Admin, _) => return Ok(()),
        (Rank::None, _) => return Err("you may not draw in this world"),
        (_, Edit::SetPixel(..)) if dx * dx + dy * dy > REACH_IN_CHUNKS.pow(2) => {
            return Err("it is too far from your cursor");
        }
        (_, Edit::SetPixel(..)) | (Rank::Moderator, _) => {}
        (Rank::User, _) => return Err("only moderators may paste, erase and protect"),
    }
    let (quota, rate) = quota_for(player, config, edit);
    if quota.has_token(rate, now) { Ok(()) } else { Err("it came faster than your quota allows") }
}

fn quota_for<'a>(
    player: &'a mut Player,
    config: &SessionConfig,
    edit: &Edit<'_>,
) -> (&'a mut Quota, Rate) {
    match (edit, player.pixel_rate(config)) {
        (Edit::Protect(..), _) => (&mut player.protect_quota, PROTECT_RATE),
        (_, rate) => (&mut player.pixel_quota, rate),
    }
}

//! What a host decides in a room: its settings and rules, and each player's rank and quotas.

use super::{Player, Room, RoomEvent, SessionConfig};
use crate::canvas::Edit;
use crate::codec::{Message, PixelQuota, Rank, ServerPacket};
use crate::hook::ViewerId;

impl Room {
    /// The room's settings.
    pub fn config(&self) -> &SessionConfig {
        &self.config
    }

    /// Replaces all of this room's settings, for those who are here too. To change one and keep the
    /// others, such as the admin's password, start from a clone of [`config`](Self::config).
    pub fn set_config(&mut self, config: SessionConfig) {
        let old = std::mem::replace(&mut self.config, config);
        let changed = |player: &&Player| player.pixel_rate(&old) != player.pixel_rate(&self.config);
        let players: Vec<_> = self.players.values().filter(changed).map(Player::id).collect();
        players.into_iter().for_each(|viewer| self.send_quota(viewer));
    }

    /// Drops players' edits unless `filter` allows them. It is an
    /// [edit rule](Self::add_edit_rule) that gives no reason of its own.
    pub fn add_edit_filter(
        &mut self,
        filter: impl Fn(ViewerId, Rank, &Edit<'_>) -> bool + Send + 'static,
    ) {
        self.add_edit_rule(move |_, player, edit| match filter(player.id, player.rank, edit) {
            true => Ok(()),
            false => Err("it is not allowed here".into()),
        });
    }

    /// Drops the players' edits that `rule` refuses, and tells them "Your edit was refused: REASON."
    ///
    /// Rules run in the order added, once for an edit: after rank, reach and quota have allowed it,
    /// and only when it will not be `Busy`. An edit that they drop costs no quota. One that they
    /// allow may still meet a protected chunk, or change nothing.
    pub fn add_edit_rule(
        &mut self,
        rule: impl Fn(&Room, &Player, &Edit<'_>) -> Result<(), String> + Send + 'static,
    ) {
        self.rules.edits.push(Box::new(rule));
    }

    /// Lets `rule` change each line of chat, or refuse it with words for its author. Rules run in
    /// the order added, after the quota. Commands do not pass through them.
    pub fn add_chat_rule(
        &mut self,
        rule: impl Fn(&Room, &Player, &mut String) -> Result<(), String> + Send + 'static,
    ) {
        self.rules.chat.push(Box::new(rule));
    }

    /// Lets `rule` refuse an `/adminlogin` with words for the player, before the password is
    /// looked at.
    pub fn add_login_rule(
        &mut self,
        rule: impl Fn(&Room, &Player) -> Result<(), String> + Send + 'static,
    ) {
        self.rules.logins.push(Box::new(rule));
    }

    /// Changes a player's rank, and tells its client.
    pub fn set_rank(&mut self, viewer: ViewerId, rank: Rank) {
        let Some(player) = self.players.get_mut(&viewer) else { return };
        let shown = player.cursor();
        if std::mem::replace(&mut player.rank, rank) != rank {
            self.events.push_back(RoomEvent::RankChanged { viewer, rank });
        }
        if player.cursor() != shown {
            self.cursors.note_move(player);
        }
        if player.is_greeted {
            for packet in player.announce_rank(&self.config) {
                self.batcher.post(viewer, Message::Binary(packet.to_bytes()));
            }
        }
    }

    /// Sets or clears the nick in a player's [name](Player::name). Control characters become spaces.
    pub fn set_nick(&mut self, viewer: ViewerId, nick: Option<&str>) {
        if let Some(player) = self.players.get_mut(&viewer) {
            player.nick = nick.map(|nick| super::chat::one_line(nick).into());
        }
    }

    /// Gives a player a [pixel quota](SessionConfig::pixel_quota) of its own, as an amount and
    /// seconds, or with `None` the room's again. Its client is told. An admin has no limit.
    pub fn set_pixel_quota(&mut self, viewer: ViewerId, quota: Option<(u16, u16)>) {
        if let Some(player) = self.players.get_mut(&viewer) {
            player.own_pixel_rate = quota;
            self.send_quota(viewer);
        }
    }

    /// Gives a player a [chat quota](SessionConfig::chat_quota) of its own, as an amount and
    /// seconds, or with `None` the room's again. An admin has no limit.
    pub fn set_chat_quota(&mut self, viewer: ViewerId, quota: Option<(u16, u16)>) {
        if let Some(player) = self.players.get_mut(&viewer) {
            player.own_chat_rate = quota;
        }
    }

    fn send_quota(&mut self, viewer: ViewerId) {
        if let Some(player) = self.players.get(&viewer).filter(|player| player.is_greeted) {
            let packet = player.quota_packet(&self.config);
            self.batcher.post(viewer, Message::Binary(packet.to_bytes()));
        }
    }
}

impl Player {
    fn quota_packet(&self, config: &SessionConfig) -> ServerPacket<'static> {
        let (amount, seconds) = self.pixel_rate(config);
        ServerPacket::PixelQuota(PixelQuota { amount, seconds, multiplier_tenths: Some(10) })
    }

    /// The packets that tell its client its rank.
    pub(super) fn announce_rank(&mut self, config: &SessionConfig) -> [ServerPacket<'static>; 2] {
        let unechoed = &mut self.unechoed[self.rank as usize];
        *unechoed = unechoed.saturating_add(1);
        [self.quota_packet(config), ServerPacket::Rank(self.rank)]
    }

    /// Whether its client may claim this rank. It echoes each that it is told, however late.
    pub(super) fn may_claim(&mut self, rank: u8) -> bool {
        let echoed = self.unechoed.get_mut(usize::from(rank)).filter(|count| **count > 0);
        echoed.map(|count| *count -= 1).is_some() || rank <= self.rank as u8
    }
}

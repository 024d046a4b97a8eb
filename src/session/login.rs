//! Passwords: `/adminlogin`, and the answers to any that the host checks itself.

use super::{Dismissal, Room, RoomEvent};
use crate::codec::{ClientAction, PasswordType, Rank, ServerText};
use crate::hook::ViewerId;

impl Room {
    pub(super) fn log_in(&mut self, viewer: ViewerId, password: &str) -> Result<(), String> {
        self.rules.logins.iter().try_for_each(|rule| rule(self, &self.players[&viewer]))?;
        match self.config.admin_password.admits(password) {
            true => self.accept_password(viewer, PasswordType::Admin, Rank::Admin),
            false => self.reject_password(viewer, PasswordType::Admin),
        }
        Ok(())
    }

    /// Answers a right password: the player gets `rank`, unless it has a higher one, and is told.
    /// The official client keeps the password, and gives it again at each join.
    pub fn accept_password(&mut self, viewer: ViewerId, password: PasswordType, rank: Rank) {
        let Some(rank) = self.rank(viewer).map(|held| held.max(rank)) else { return };
        let message = match rank {
            Rank::Admin => "You are now an admin.",
            Rank::Moderator => "You are now a moderator.",
            Rank::User => "The password is right: you may draw.",
            Rank::None => "The password is right.",
        };
        let action = ClientAction::SavePassword(password);
        self.post_text(viewer, &ServerText::Action { action, message: Some(message.into()) });
        self.set_rank(viewer, rank);
    }

    /// Answers a wrong password: the player is told, the official client forgets the password and
    /// connects again, and the host [hears](RoomEvent::LoginFailed) of it. At the
    /// [limit](super::SessionConfig::max_failed_logins) the player is removed.
    pub fn reject_password(&mut self, viewer: ViewerId, password: PasswordType) {
        let Some(player) = self.players.get_mut(&viewer) else { return };
        player.failed_logins += 1;
        let is_last = player.failed_logins >= self.config.max_failed_logins;
        let visitor = player.visitor.clone();
        self.events.push_back(RoomEvent::LoginFailed { viewer, visitor, password });
        let (action, message) = (ClientAction::InvalidatePassword(password), "Wrong password.");
        self.post_text(viewer, &ServerText::Action { action, message: Some(message.into()) });
        if is_last {
            self.remove(viewer, Some(Dismissal::FailedLogins));
        }
    }
}

use std::fmt;
use std::sync::Arc;

use subtle::ConstantTimeEq;

use super::quota::Rate;
use crate::codec::Codec;

/// The rules for players.
#[derive(Clone, Debug)]
pub struct SessionConfig {
    pub(super) codec: Codec,
    pub(super) admin_password: Password,
    pub(super) max_failed_logins: u32,
    pub(super) pixel_quota: Rate,
    pub(super) chat_quota: Rate,
}

impl Default for SessionConfig {
    fn default() -> Self {
        Self {
            codec: Codec::default(),
            admin_password: Password("".into()),
            max_failed_logins: 5,
            pixel_quota: (48, 4),
            chat_quota: (4, 6),
        }
    }
}

impl SessionConfig {
    /// The codec, for a deployment with another [join guard](Codec::join_guard).
    #[must_use]
    pub fn codec(self, codec: Codec) -> Self {
        Self { codec, ..self }
    }

    /// What `/adminlogin` must be given, apart from white space around it. With an empty one,
    /// which is the default, nobody can log in.
    #[must_use]
    pub fn admin_password(self, password: &str) -> Self {
        Self { admin_password: Password(password.trim().into()), ..self }
    }

    /// The wrong password that ends a connection. Default: the 5th.
    #[must_use]
    pub fn max_failed_logins(self, failures: u32) -> Self {
        Self { max_failed_logins: failures, ..self }
    }

    /// How many pixels, pastes or erases a player below admin gets in how many seconds. 0 seconds
    /// means no limit. Default: 48 in 4.
    #[must_use]
    pub fn pixel_quota(self, amount: u16, seconds: u16) -> Self {
        Self { pixel_quota: (amount, seconds), ..self }
    }

    /// How many lines and commands a user gets in how many seconds. 0 seconds means no limit. A
    /// moderator gets ten times the lines, and any number of commands. Default: 4 in 6.
    #[must_use]
    pub fn chat_quota(self, amount: u16, seconds: u16) -> Self {
        Self { chat_quota: (amount, seconds), ..self }
    }
}

#[derive(Clone)]
pub(super) struct Password(Arc<str>);

impl Password {
    /// Takes a time that depends on the guess's length alone.
    pub(super) fn admits(&self, guess: &str) -> bool {
        let pairs = guess.bytes().zip(self.0.bytes().cycle());
        let equal =
            pairs.fold(guess.len().ct_eq(&self.0.len()), |equal, (a, b)| equal & a.ct_eq(&b));
        !self.0.is_empty() && equal.into()
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(hidden)")
    }
}

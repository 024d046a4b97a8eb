//! Salted hashes of passwords.

use std::collections::VecDeque;
use std::fmt;
use std::task::{Poll, Waker};

use argon2::{Argon2, PasswordHash, PasswordHasher, PasswordVerifier};
use parking_lot::Mutex;

/// Each takes 19 MiB, and one of the hub's threads.
const MAX_AT_ONCE: usize = 2;

/// An Argon2id hash, in the PHC string format. Making and checking one is slow.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Hash(String);

impl Hash {
    pub(super) fn new(password: &str) -> Result<Self, String> {
        let hash = Argon2::default().hash_password(password.as_bytes());
        let hash = hash.map_err(|error| format!("the password cannot be hashed: {error}"))?;
        Ok(Self(hash.to_string()))
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        PasswordHash::new(text).ok()?.hash.map(|_| Self(text.into()))
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }

    pub(super) fn admits(&self, guess: &str) -> bool {
        PasswordHash::new(&self.0)
            .is_ok_and(|hash| Argon2::default().verify_password(guess.as_bytes(), &hash).is_ok())
    }
}

impl fmt::Debug for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(hidden)")
    }
}

/// The turns at hashing. Those who wait hold no thread.
#[derive(Default)]
pub(super) struct Hashing(Mutex<HashingQueue>);

#[derive(Default)]
struct HashingQueue {
    running: usize,
    waiting: VecDeque<Waker>,
}

struct HashingTurn<'a>(&'a Hashing);

impl Hashing {
    /// Runs `work` in its turn. The future must be polled to its end, as a hub's tasks are.
    pub(super) async fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        let _turn = std::future::poll_fn(|context| {
            let mut turns = self.0.lock();
            if turns.running == MAX_AT_ONCE {
                turns.waiting.push_back(context.waker().clone());
                return Poll::Pending;
            }
            turns.running += 1;
            Poll::Ready(HashingTurn(self))
        })
        .await;
        work()
    }
}

impl Drop for HashingTurn<'_> {
    fn drop(&mut self) {
        let mut turns = self.0.0.lock();
        turns.running -= 1;
        let next = turns.waiting.pop_front();
        drop(turns);
        next.into_iter().for_each(Waker::wake);
    }
}

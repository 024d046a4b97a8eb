//! What a history knows apart from its entries.

use std::sync::Arc;
use std::time::SystemTime;

use super::fields::{Input, Output};
use super::run::Run;
use super::selection::Selection;
use crate::store::origin::{Millis, millis, system_time};
use crate::store::part::Part;
use crate::store::{StoreError, StoreErrorKind};

/// What a rollback does, or would do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Effect {
    /// The edits that it selects, including those that are void already.
    pub edits: u64,
    /// The pixels that change.
    pub pixels: u64,
}

/// A rollback that has been made.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rollback {
    /// They are counted from 1.
    pub number: u32,
    /// When it was made. It voids only edits from before this.
    pub time: SystemTime,
    /// What it was given.
    pub selection: Selection,
    /// What it did, or what undoing it did.
    pub effect: Effect,
    /// Whether it is no longer in force.
    pub is_undone: bool,
    /// Whether it, or undoing it, has reached every pixel. It has not while it runs, and after it
    /// was cut short.
    pub is_finished: bool,
    /// None of its edits is older. Undoing it takes them all.
    pub(super) oldest: Millis,
}

impl Rollback {
    pub(super) fn voided(&self) -> Selection {
        let until = self.selection.until.map_or(self.time, |until| until.min(self.time));
        self.selection.clone().until(until)
    }

    fn write(&self, out: &mut Output) {
        self.selection.write(out.u32(self.number).time(millis(self.time)).time(self.oldest));
        out.u64(self.effect.edits).u64(self.effect.pixels);
        out.flag(self.is_undone).flag(self.is_finished);
    }

    fn read(input: &mut Input<'_>) -> Option<Self> {
        let (number, time, oldest) = (input.u32()?, system_time(input.time()?), input.time()?);
        let selection = Selection::read(input)?;
        let effect = Effect { edits: input.u64()?, pixels: input.u64()? };
        let (is_undone, is_finished) = (input.flag()?, input.flag()?);
        Some(Self { number, time, selection, effect, is_undone, is_finished, oldest })
    }
}

#[derive(Clone)]
pub(super) struct Head {
    /// The number of the next part. Recent parts follow on from it without a gap.
    pub(super) next: u64,
    /// The key of the hash that stands for an address.
    pub(super) secret: [u8; 32],
    /// Every change from this time on has its entry. `None` stands for the world's beginning.
    pub(super) since: Option<Millis>,
    /// No later entry may have an earlier time.
    pub(super) latest: Option<Millis>,
    /// Entries up to this time have been lost to damage that nobody has repaired yet.
    pub(super) lost_until: Option<Millis>,
    /// The parts of a lost head, which stay until then.
    pub(super) orphans: Vec<Part>,
    /// Oldest first.
    pub(super) runs: Vec<Arc<Run>>,
    pub(super) last_rollback: u32,
    pub(super) rollbacks: Arc<Vec<Rollback>>,
}

impl Head {
    pub(super) fn new(next: u64, since: Option<Millis>) -> Result<Self, StoreError> {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret).map_err(|error| {
            StoreError::new(StoreErrorKind::Io, format!("no random key could be made: {error}"))
        })?;
        let (latest, lost_until, orphans, runs, last_rollback, rollbacks) = Default::default();
        Ok(Self {
            next,
            secret,
            since,
            latest,
            lost_until,
            orphans,
            runs,
            last_rollback,
            rollbacks,
        })
    }

    pub(super) fn write(&self, out: &mut Output) {
        out.u64(self.next).bytes(&self.secret).u32(self.last_rollback);
        for time in [self.since, self.latest, self.lost_until] {
            out.optional(time, Output::time);
        }
        out.list(&self.orphans, |out, part| _ = out.u64(part.to_bits()));
        out.list(&self.runs, |out, run| run.write(out));
        out.list(&self.rollbacks, |out, rollback| rollback.write(out));
    }

    pub(super) fn read(input: &mut Input<'_>) -> Option<Self> {
        Some(Self {
            next: input.u64().filter(|&next| next <= Part::MAX_NUMBER)?,
            secret: input.bytes()?,
            last_rollback: input.u32().filter(|&last| last < i32::MAX as u32)?,
            since: input.optional(Input::time)?,
            latest: input.optional(Input::time)?,
            lost_until: input.optional(Input::time)?,
            orphans: input.list(|input| Part::from_bits(input.u64()?))?,
            runs: input.list(|input| Run::read(input).map(Arc::new))?,
            rollbacks: input.list(Rollback::read)?.into(),
        })
    }
}

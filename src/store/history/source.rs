//! One way to read entries, whether they are sealed or not.

use std::sync::Arc;

use super::archive::Archive;
use super::batch::{Batch, Extent, Row};
use super::pair::both;
use super::run::Run;
use super::selection::{Matcher, Selection};
use crate::store::StoreError;
use crate::store::part::Part;

/// Their rows take up to 4 MiB.
const BLOCKS_AT_ONCE: usize = 16;

/// The entries of one save.
pub(super) struct Recent {
    pub(super) part: Part,
    pub(super) extent: Extent,
    pub(super) batch: Batch,
}

impl Recent {
    pub(super) fn new(part: Part, batch: Batch) -> Arc<Self> {
        Arc::new(Self { part, extent: Extent::of(&batch.rows), batch })
    }
}

/// Entries that share a list of names.
#[derive(Clone, Copy)]
pub(super) enum RowSource<'a> {
    Run(&'a dyn Archive, &'a Run),
    Recent(&'a Recent),
}

impl<'a> RowSource<'a> {
    pub(super) fn extent(self) -> &'a Extent {
        match self {
            Self::Run(_, run) => &run.extent,
            Self::Recent(recent) => &recent.extent,
        }
    }

    /// `None` if the selection has nothing here.
    pub(super) fn matcher(self, selection: &Selection) -> Result<Option<Matcher>, StoreError> {
        let mut matcher = Matcher::new(selection);
        if !matcher.may_match(self.extent()) {
            return Ok(None);
        }
        for name in &selection.authors {
            matcher.authors.extend(match self {
                Self::Run(archive, run) => run.open(archive)?.find(name)?,
                Self::Recent(recent) => {
                    recent.batch.names.iter().position(|it| it == name).map(|place| place as u32)
                }
            });
        }
        matcher.authors.sort_unstable();
        Ok((matcher.authors.is_empty() == selection.authors.is_empty()).then_some(matcher))
    }

    /// The bounds of each lot of rows that is read at once. A pixel's older rows come first.
    pub(super) fn blocks(self) -> Result<Vec<&'a Extent>, StoreError> {
        Ok(match self {
            Self::Run(archive, run) => run.open(archive)?.groups().collect(),
            Self::Recent(recent) => vec![&recent.extent],
        })
    }

    /// The matching rows of one block.
    pub(super) fn rows(self, block: usize, matcher: &Matcher) -> Result<Vec<Row>, StoreError> {
        match self {
            Self::Run(archive, run) => run.open(archive)?.rows(block, matcher),
            Self::Recent(recent) => {
                Ok(recent.batch.rows.iter().filter(|row| matcher.matches(row)).copied().collect())
            }
        }
    }

    /// Gives `visit` the matching rows of the blocks that are wanted, a pixel's older ones first.
    pub(super) fn scan(
        self,
        matcher: &Matcher,
        is_wanted: &dyn Fn(&Extent) -> bool,
        visit: &mut dyn FnMut(Vec<Row>),
    ) -> Result<(), StoreError> {
        let blocks = if is_wanted(self.extent()) { self.blocks()? } else { Vec::new() };
        let mut wanted =
            (0..blocks.len()).filter(|&at| matcher.may_match(blocks[at]) && is_wanted(blocks[at]));
        let read =
            |blocks: &[usize]| Vec::from_iter(blocks.iter().map(|&at| self.rows(at, matcher)));
        loop {
            let some: Vec<_> = wanted.by_ref().take(BLOCKS_AT_ONCE).collect();
            if some.is_empty() {
                return Ok(());
            }
            let (own, other) = some.split_at(some.len() / 2);
            let (own, other) = both(some.len() >= BLOCKS_AT_ONCE / 2, || read(own), || read(other));
            own.into_iter().chain(other).try_for_each(|rows| rows.map(&mut *visit))?;
        }
    }

    /// The selected entries, with just the names that they use.
    pub(super) fn load(self, selection: &Selection) -> Result<Batch, StoreError> {
        let Some(matcher) = self.matcher(selection)? else { return Ok(Batch::default()) };
        let mut rows = Vec::new();
        self.scan(&matcher, &|_| true, &mut |found| rows.extend(found))?;
        let mut places: Vec<_> = rows.iter().map(|row| row.author).collect();
        places.sort_unstable();
        places.dedup();
        if places.last().is_some_and(|&last| last as usize >= places.len()) {
            for row in &mut rows {
                row.author = places.partition_point(|&place| place < row.author) as u32;
            }
        }
        let mut names = Vec::with_capacity(places.len());
        match self {
            Self::Run(archive, run) => {
                run.open(archive)?.read_names(&places, |_, name| names.push(name.into()))?
            }
            Self::Recent(recent) => {
                names.extend(places.iter().map(|&place| recent.batch.names[place as usize].clone()))
            }
        }
        Ok(Batch { names, rows })
    }
}

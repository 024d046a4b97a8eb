//! Keeps the [`Overview`] of a world on object storage: its nodes, and a mark that names the last
//! write that they include. Each region's listing has the number of the write that saved it, also
//! from release 0.1.0, so what has changed since the mark can always be found.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use slatedb::WriteBatch;

use super::access::Access;
use super::keys::KeyKind;
use super::runtime;
use crate::canvas::Rgb;
use crate::geometry::RegionPos;
use crate::store::overview::{MIN_STORED_REGIONS, Nodes, StoredNodes, node};
use crate::store::{Overview, RegionStore, StoreError};

/// The id under which the mark lies: `u64` write, and the `u64` place of each region left out.
const MARK: u32 = node::IDS.end;
/// More nodes than this are stored at once, and not when the world closes.
const MAX_UNSTORED_NODES: usize = 4096;

/// An overview, and what it is of.
pub(super) struct Tracked {
    pub(super) overview: Overview,
    nodes: Arc<NodeKeys>,
    /// The last write that it includes.
    through: u64,
    /// The last write that the stored nodes include, if the world is large enough to have any.
    stored_through: Option<u64>,
}

struct NodeKeys {
    access: Access,
    timeout: Duration,
}

impl NodeKeys {
    /// Each node with its id, and the number of its write.
    fn entries(&self, ids: Range<u32>) -> Result<Vec<(u32, Bytes, u64)>, StoreError> {
        let (access, timeout) = (self.access.clone(), self.timeout);
        let places = ids.start.into()..=u64::from(ids.end) - 1;
        runtime::run(async move {
            let (Some(reader), mut found) = (access.reader().await?, Vec::new()) else {
                return Ok(Vec::new());
            };
            let keep =
                |id, entry: slatedb::KeyValue| found.push((id as u32, entry.value, entry.seq));
            reader.visit(KeyKind::Node, places, timeout, keep).await?;
            Ok(found)
        })
    }
}

impl StoredNodes for NodeKeys {
    fn read(&self, ids: Range<u32>, found: &mut Nodes) -> Result<(), StoreError> {
        found.extend(self.entries(ids)?.into_iter().map(|(id, node, _)| (id, node)));
        Ok(())
    }
}

impl Tracked {
    /// Brings `last` up to date, or else starts from what is stored.
    pub(super) fn of(
        store: &dyn RegionStore,
        access: &Access,
        timeout: Duration,
        last: Option<Self>,
    ) -> Result<Self, StoreError> {
        let (through, saved) = runtime::run(access.clone().take_changes())?;
        let (mut next, changed, is_first) = match last.zip(saved) {
            Some((last, saved)) if saved.is_empty() => return Ok(last),
            Some((last, saved)) => (last, saved, false),
            None => {
                let nodes = Arc::new(NodeKeys { access: access.clone(), timeout });
                let (stored, changed) = Self::stored(nodes, store.background(), through)?;
                (stored, changed, true)
            }
        };
        next.overview.refresh(changed, |positions| store.load_tiles(positions))?;
        next.through = through;
        if is_first || next.overview.unstored().0.len() > MAX_UNSTORED_NODES {
            next.store();
        }
        Ok(next)
    }

    /// What is stored, and the regions that it leaves out.
    fn stored(
        nodes: Arc<NodeKeys>,
        background: Rgb,
        through: u64,
    ) -> Result<(Self, Vec<RegionPos>), StoreError> {
        let mut overview = Overview::new(background);
        let (mut stored_through, mut changed) = (None, Vec::new());
        if let Some((_, mark, write)) = nodes.entries(MARK..MARK + 1)?.pop() {
            let mut numbers = mark.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes));
            let included =
                numbers.next().ok_or_else(|| StoreError::damaged("the map has no mark"))?;
            stored_through =
                Some(if included.checked_add(1) == Some(write) { write } else { included });
            changed.extend(numbers.map(RegionPos::at_place));
            overview.stack(nodes.clone());
        }
        if stored_through < Some(through) {
            changed.extend(runtime::run(nodes.access.clone().list(stored_through, nodes.timeout))?);
        }
        let stored_through = stored_through.or((changed.len() >= MIN_STORED_REGIONS).then_some(0));
        Ok((Self { overview, nodes, through, stored_through }, changed))
    }

    /// Has the writer store what is new. If that fails, the next one works it out again.
    pub(super) fn store(&mut self) {
        let is_behind = self.stored_through.is_some_and(|stored| stored < self.through);
        let (Access::Write(writer), true) = (self.nodes.access.clone(), is_behind) else { return };
        let ((nodes, unread), mut batch) = (self.overview.unstored(), WriteBatch::new());
        let mark = [self.through].into_iter().chain(unread.map(RegionPos::place));
        let (mark, mut bytes) = (mark.flat_map(u64::to_le_bytes).collect(), 0);
        for (&id, node) in nodes.iter().chain([(&MARK, &mark)]) {
            batch.put_bytes(KeyKind::Node.key_at(id.into()), node.clone());
            bytes += node.len();
        }
        match runtime::run(writer.save(batch, bytes, Vec::new())) {
            Ok(()) => {
                self.stored_through = Some(self.through);
                self.overview.stack(self.nodes.clone());
            }
            Err(error) => log::warn!("the map stays in memory: {error}"),
        }
    }

    /// Whether closing should bring the stored nodes up to date.
    pub(super) fn is_stored(&self) -> bool {
        self.stored_through.is_some()
    }
}

//! Turns a save's regions into one batch of records.

use std::num::NonZero;

use bytes::Bytes;
use slatedb::WriteBatch;

use super::keys::KeyKind;
use super::runtime::panicked;
use crate::canvas::Region;
use crate::store::StoreError;

const MIN_REGIONS_FOR_A_THREAD: usize = 4;

/// The batch, and about how many bytes it has. Packing a few dozen regions takes longer than
/// sending them, so it is spread over the cores.
pub(super) async fn pack(regions: Vec<Region>) -> Result<(WriteBatch, usize), StoreError> {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let share = regions.len().div_ceil(cores).max(MIN_REGIONS_FOR_A_THREAD);
    let start = |share: &[Region]| {
        let share = share.to_vec();
        tokio::task::spawn_blocking(move || share.iter().flat_map(entries).collect::<Vec<_>>())
    };
    let tasks: Vec<_> = regions.chunks(share).map(start).collect();
    let (mut batch, mut bytes) = (WriteBatch::new(), 0);
    for task in tasks {
        for (key, record) in task.await.map_err(|_| panicked())? {
            bytes += record.len();
            batch.put_bytes(key, record);
        }
    }
    Ok((batch, bytes))
}

fn entries(region: &Region) -> [(Bytes, Bytes); 3] {
    let pos = region.pos();
    [
        (KeyKind::Pixels.key(pos), region.to_record().into()),
        (KeyKind::Tile.key(pos), region.tile().to_record(pos).into()),
        (KeyKind::Listing.key(pos), Bytes::new()),
    ]
}

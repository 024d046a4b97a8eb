//! Rewrites a damaged world as a sound one, and keeps the old files.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::builder::Builder;
use super::directory::{self, Directory, TAIL};
use super::disk::At;
use super::format::Key;
use super::layer::{self, Encoded, Layer, Source};
use super::limits::Limits;
use super::log::Log;
use super::manifest::Manifest;
use super::salvage::{Salvage, note};
use super::segment::now;
use super::snapshot::{SCAN_BATCH, Snapshot};
use super::verify::{check_tile, find_damage};
use super::world::{World, Writer};
use crate::canvas::{Region, Rgb};
use crate::store::record::plain;
use crate::store::{Progress, RegionStore, RepairReport, StoreError};

/// A backup of the world that is being repaired.
pub(crate) struct Backup {
    pub(crate) store: Arc<dyn RegionStore>,
    /// When it was written, if that is known.
    pub(crate) time: Option<u64>,
}

pub(super) fn repair(
    directory: Directory,
    limits: Limits,
    backup: Option<&Backup>,
    progress: &mut dyn FnMut(Progress),
) -> Result<RepairReport, StoreError> {
    // A newer format is refused before the lock file is touched.
    note(Manifest::read(&directory), &mut Vec::new())?;
    let lock = directory.lock()?;
    let backup_background = backup.map(|backup| backup.store.background());
    let salvage = Salvage::open(&directory, backup_background.unwrap_or(Rgb::WHITE))?;
    let background = salvage.snapshot.background;
    if let Some(other) = backup_background.filter(|&other| other != background) {
        let cause = format!("its background is {background}, but the backup's is {other}");
        return Err(StoreError::invalid(cause)).at(&directory.path);
    }

    let own_keys = salvage.keys()?;
    let backed_up = backup.map(|backup| backup.store.list_regions()).transpose()?;
    let backed_up = backed_up.into_iter().flatten().map(Key::from);
    let keys: BTreeSet<_> = own_keys.iter().copied().chain(backed_up).collect();
    let total = (own_keys.len() + keys.len()) as u64;
    let damage = find_damage(&salvage, &own_keys, |done| progress(Progress { done, total }))?;
    let mut report = RepairReport { damage, ..RepairReport::default() };
    if report.damage.is_empty() && keys.len() == own_keys.len() {
        progress(Progress { done: total, total });
        return Ok(report);
    }

    let world = World::new(directory, limits, Snapshot::empty(background), None);
    let mut writer = Writer::replacing(lock, &world.directory, salvage.next_id)?;
    let id = writer.take_id();
    report.originals = Some(keep_originals(&world.directory, id)?);
    let builder = world.builder(id, [0, id], now());
    let mut mender = Mender { salvage: &salvage, backup, builder, report };
    for (done, key) in (own_keys.len() + 1..).zip(keys) {
        mender.add(key)?;
        if done.is_multiple_of(SCAN_BATCH) || done as u64 == total {
            progress(Progress { done: done as u64, total });
        }
    }
    let Mender { builder, mut report, .. } = mender;
    let segments = builder.finish()?.map(Arc::new).into_iter().collect();
    drop(salvage);
    let log = Log::create(&world.directory, writer.take_id(), background)?;
    let log_bytes = log.end;
    world.commit(&mut writer, Snapshot { background, log: Some(log), segments }, log_bytes)?;
    let RepairReport { restored, set_aside, retiled, uncertain, .. } = &mut report;
    [restored, set_aside, retiled, uncertain].into_iter().for_each(|regions| regions.sort());
    Ok(report)
}

/// Gives each of the world's files a second name, in a new folder.
fn keep_originals(directory: &Directory, id: u64) -> Result<PathBuf, StoreError> {
    let names = directory.names()?;
    let name = (id..).map(|number| format!("{TAIL}-{number}")).find(|name| !names.contains(name));
    let kept = directory.path.join(name.expect("a folder has finitely many names"));
    directory.disk.create_folder(&kept).at(&kept)?;
    for name in names.iter().filter(|name| directory::holds_data(name)) {
        let path = directory.path.join(name);
        directory.disk.link(&path, &kept.join(name)).at(&path)?;
    }
    directory.disk.sync_folder(&kept).at(&kept)?;
    Ok(kept)
}

struct Mender<'a> {
    salvage: &'a Salvage,
    backup: Option<&'a Backup>,
    builder: Builder<'a>,
    report: RepairReport,
}

impl Mender<'_> {
    fn add(&mut self, key: Key) -> Result<(), StoreError> {
        let (pos, background) = (key.pos(), self.salvage.snapshot.background);
        let (layers, hole) = self.salvage.layers(key);
        let read = |layers| note(layer::region(pos, background, layers), &mut Vec::new());
        let Some(survivor) = read(&layers)? else {
            let mut sound = 0;
            while sound + 1 < layers.len() && read(&layers[sound..=sound])?.is_some() {
                sound += 1;
            }
            return match self.restore(key, &layers[..sound])? {
                Some(region) => self.add_restored(&region),
                None => {
                    self.report.set_aside.push(pos);
                    Ok(())
                }
            };
        };

        if let Some(depth) = hole.or(layers.is_empty().then_some(0)) {
            let (newer, older) = layers.split_at(depth);
            let restored =
                if self.backup_includes(older) { self.restore(key, newer)? } else { None };
            match restored {
                Some(region) if layers.is_empty() || region != survivor => {
                    return self.add_restored(&region);
                }
                Some(_) => {}
                None if layers.is_empty() => {
                    self.report.set_aside.push(pos);
                    return Ok(());
                }
                None => self.report.uncertain.push(pos),
            }
        }
        if note(check_tile(&survivor, &layers), &mut Vec::new())?.is_some() {
            return self.builder.add(key, &layers);
        }
        self.report.retiled.push(pos);
        self.add_region(&survivor)
    }

    /// Whether the backup is known to be later than `layers`. If it is not, they are kept: losing
    /// the last few saves must not take the whole world back to an old backup.
    fn backup_includes(&self, layers: &[Layer<'_>]) -> bool {
        match layers.first().map(|layer| layer.source) {
            None => true,
            Some(Source::Segment(segment)) => {
                self.backup.and_then(|backup| backup.time) > Some(segment.summary.time)
            }
            Some(_) => false,
        }
    }

    /// The backup's region under `patches`.
    fn restore(&mut self, key: Key, patches: &[Layer<'_>]) -> Result<Option<Region>, StoreError> {
        let loaded = self.backup.and_then(|backup| backup.store.load_regions(&[key.pos()]).pop());
        let base = note(loaded.unwrap_or(Ok(None)), &mut self.report.damage)?.flatten();
        base.map(|base| layer::patched(base, patches)).transpose()
    }

    fn add_restored(&mut self, region: &Region) -> Result<(), StoreError> {
        self.report.restored.push(region.pos());
        self.add_region(region)
    }

    fn add_region(&mut self, region: &Region) -> Result<(), StoreError> {
        let whole = Encoded::whole(region.pos(), plain::write_region(region), &region.tile());
        self.builder.add(region.pos().into(), &[whole.layer()])
    }
}

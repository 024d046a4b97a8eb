//! Rewrites a damaged world as a sound one, and keeps the old files.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::commit::Committer;
use super::directory::{self, Directory, NEXT_MANIFEST, PARTS, SEGMENT, SPOOLS, TAIL};
use super::disk::At;
use super::format::Key;
use super::limits::Limits;
use super::live::LiveFiles;
use super::manifest::Manifest;
use super::mend::Mender;
use super::salvage::{Remains, Salvage};
use super::segment::{Segment, now};
use super::snapshot::{SCAN_BATCH, Snapshot};
use super::source::CopySource;
use super::verify::{find_damage, find_damaged_history};
use crate::canvas::Rgb;
use crate::store::error::if_sound;
use crate::store::{Metadata, Progress, RepairReport, StoreError};

pub(super) fn repair(
    directory: Directory,
    limits: Limits,
    backup: Option<&CopySource>,
    progress: &mut dyn FnMut(Progress),
) -> Result<RepairReport, StoreError> {
    // A newer format is refused before the lock file is touched.
    if_sound(Manifest::read(&directory))?;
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
    let damage =
        find_damage(&directory, &salvage, &own_keys, |done| progress(Progress { done, total }))?;
    let mut report = RepairReport { damage, ..RepairReport::default() };
    let is_rest_sound = report.damage.is_empty() && keys.len() == own_keys.len();
    report.damage.extend(find_damaged_history(&directory, &salvage.snapshot)?);
    if is_rest_sound && report.damage.is_empty() {
        progress(Progress { done: total, total });
        return Ok(report);
    }

    let metadata = recover_metadata(&salvage.metadata, backup, &mut report)?;
    remove_unfinished(&directory, &salvage)?;
    let files = LiveFiles::new(directory, limits, Snapshot::empty(background));
    let directory = &files.directory;
    let mut commits = Committer::replacing(files.clone(), lock, salvage.next_id)?;
    let (id, names) = (commits.take_id(), directory.names()?);
    let name = (id..).map(|number| format!("{TAIL}-{number}")).find(|name| !names.contains(name));
    let kept = directory.path.join(name.expect("a folder has finitely many names"));
    let rewrite = || {
        let mut mender = Mender::new(&salvage, backup, files.builder(id, [0, id], now()), report);
        for (done, key) in (own_keys.len() + 1..).zip(keys) {
            mender.add(key)?;
            if done.is_multiple_of(SCAN_BATCH) || done as u64 == total {
                progress(Progress { done: done as u64, total });
            }
        }
        let Mender { builder, report, .. } = mender;
        let segments = builder.finish()?.map(Arc::new).into_iter().collect();
        let (parts, recent) =
            (salvage.snapshot.parts.clone(), salvage.snapshot.recent_parts().to_vec());
        drop(salvage);
        let metadata = commits.write_metadata(&metadata)?;
        let mended = Snapshot { segments, metadata, parts, ..Snapshot::empty(background) };
        let log = commits.start_log(&mended, &recent)?;
        keep_originals(directory, &names, &kept)?;
        let log_bytes = log.end;
        commits.commit(Snapshot { log: Some(log), ..mended }, log_bytes)?;
        Ok::<_, StoreError>(report)
    };
    let mut report = rewrite().inspect_err(|_| {
        if let Err(error) = undo(directory, id, &kept) {
            log::warn!("what a failed repair wrote could not be deleted: {error}");
        }
    })?;
    // If this is cut off, the history is still damaged, and the next repair goes on with it.
    if let Err(error) = mend_history(commits, backup, &mut report) {
        if is_rest_sound {
            _ = drop_needless(directory, &kept);
            return Err(error);
        }
        report.history_error = Some(error);
    }
    report.originals = Some(kept);
    let RepairReport { restored, set_aside, retiled, uncertain, .. } = &mut report;
    [restored, set_aside, retiled, uncertain].into_iter().for_each(|regions| regions.sort());
    Ok(report)
}

#[cfg(feature = "history")]
fn mend_history(
    commits: Committer,
    backup: Option<&CopySource>,
    report: &mut RepairReport,
) -> Result<(), StoreError> {
    use super::{store::MmapStore, world::FolderWorld};
    use crate::store::RegionStore;

    let store = MmapStore(FolderWorld::for_writing(commits));
    store.history()?.mend(backup.map(|it| it.store.history()).transpose()?, report)?;
    if store.history()?.is_on()? {
        return store.close();
    }
    drop(store.0.abandon());
    Ok(())
}

#[cfg(not(feature = "history"))]
fn mend_history(
    _: Committer,
    _: Option<&CopySource>,
    _: &mut RepairReport,
) -> Result<(), StoreError> {
    Ok(())
}

/// Deletes the originals of a world whose pixels were sound, but for history that it has dropped.
fn drop_needless(directory: &Directory, kept: &Path) -> Result<(), StoreError> {
    let live = directory.names()?;
    let is_part = |name: &str| PARTS.iter().any(|extension| name.ends_with(extension));
    remove_originals(directory, kept, |name| live.contains(name) || !is_part(name))
}

/// The metadata that the repaired world gets.
fn recover_metadata(
    remains: &Remains,
    backup: Option<&CopySource>,
    report: &mut RepairReport,
) -> Result<Metadata, StoreError> {
    if let Remains::Sound(metadata) = remains {
        return Ok(metadata.clone());
    }
    let copy = backup.map(|backup| if_sound(backup.store.metadata())).transpose()?;
    let mut copy = match (remains, copy) {
        (Remains::Lost(Some(entry)), Some(Some(copy))) if entry.describes(&copy) => {
            report.metadata_restored = true;
            return Ok(copy);
        }
        (Remains::Unknown, None) => return Ok(Metadata::default()),
        (Remains::Unknown, Some(Some(copy))) if copy.is_empty() => return Ok(copy),
        (_, copy) => copy.flatten().unwrap_or_default(),
    };
    report.metadata_lost = true;
    // The mark matters more than a copy that leaves no room for it.
    while copy.set(Metadata::LOST, "").is_err() {
        copy = Metadata::default();
    }
    Ok(copy)
}

/// Deletes what a killed repair or merge was writing, so that it takes no room at the next try.
fn remove_unfinished(directory: &Directory, salvage: &Salvage) -> Result<(), StoreError> {
    for (id, extension) in directory.numbered_files()? {
        let was_never_named = !salvage.is_guessed && id >= salvage.next_id;
        if SPOOLS.contains(&extension)
            || extension == SEGMENT
                && was_never_named
                && if_sound(Segment::footer(directory, id))?.is_none()
        {
            directory.remove(&directory.numbered(id, extension))?;
        }
    }
    Ok(())
}

/// Gives each of the world's files among `names` a second name, in the new folder `kept`.
fn keep_originals(directory: &Directory, names: &[String], kept: &Path) -> Result<(), StoreError> {
    directory.disk.create_folder(kept).at(kept)?;
    for name in names.iter().filter(|name| directory::holds_data(name)) {
        let path = directory.path.join(name);
        directory.disk.link(&path, &kept.join(name)).at(&path)?;
    }
    directory.disk.sync_folder(kept).at(kept)
}

/// Deletes `kept` and the files from `first_id` on, unless they have become the world after all.
fn undo(directory: &Directory, first_id: u64, kept: &Path) -> Result<(), StoreError> {
    let manifest = if_sound(Manifest::read(directory))?.flatten();
    if manifest.is_some_and(|manifest| manifest.next_id > first_id) {
        return Ok(());
    }
    for (id, extension) in directory.numbered_files()? {
        if id >= first_id {
            directory.remove(&directory.numbered(id, extension))?;
        }
    }
    directory.remove(&directory.path.join(NEXT_MANIFEST))?;
    remove_originals(directory, kept, |_| true)
}

/// Deletes the chosen files in `kept`, and then that folder, which fails if any are left.
fn remove_originals(
    directory: &Directory,
    kept: &Path,
    is_chosen: impl Fn(&String) -> bool,
) -> Result<(), StoreError> {
    let kept = Directory { path: kept.into(), ..directory.clone() };
    let mut chosen = kept.names()?.into_iter().filter(is_chosen);
    chosen.try_for_each(|name| kept.remove(&kept.path.join(name)))?;
    directory::or_gone(kept.disk.remove_folder(&kept.path)).at(&kept.path)
}

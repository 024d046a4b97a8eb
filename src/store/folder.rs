//! Worlds on a local disk: one folder for each, inside the data folder.

use std::fmt;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::mmap::tools::{self, Contents, StagedFolder};
use super::mmap::{At, CopySource, check_links, removal};
use super::{
    CompactReport, MmapStore, NewWorld, Progress, RemoveReport, RepairReport, StoreError, Survey,
    VerifyReport,
};
use crate::canvas::{Rgb, WorldName};

/// Starts the folder of a name that is unsafe as it is. No world's name has a hyphen.
const ESCAPED: &str = "world-";
/// Starts the folder of a world that is not published yet.
const INCOMPLETE: &str = "incomplete-";
/// With a number and a hyphen, starts the folder of a world that is being deleted.
const REMOVED: &str = "removed-";

#[derive(Clone, Debug)]
pub(super) struct DataFolder(PathBuf);

impl DataFolder {
    pub(super) fn open(path: &Path) -> Result<Self, StoreError> {
        if path.as_os_str().is_empty() {
            return Err(StoreError::invalid("the path of the data folder is empty"));
        }
        if path.is_file() {
            return Err(StoreError::invalid("not a folder")).at(path);
        }
        check_links(path).at(path)?;
        Ok(Self(path.into()))
    }

    fn path(&self, name: WorldName) -> PathBuf {
        self.0.join(folder_name(name))
    }

    fn temporary(&self, name: WorldName) -> PathBuf {
        self.0.join(format!("{INCOMPLETE}{}", folder_name(name)))
    }

    pub(super) fn list(&self) -> Result<Vec<WorldName>, StoreError> {
        let names = self.names("")?.into_iter();
        names
            .filter_map(|name| self.contains(name).map(|is| is.then_some(name)).transpose())
            .collect()
    }

    pub(super) fn survey(&self) -> Result<Survey, StoreError> {
        let mut survey = Survey::default();
        // These come first, so that a world that is published meanwhile is in one of the lists.
        for name in self.names(INCOMPLETE)? {
            let folder = self.temporary(name);
            if tools::has_writer(&folder) {
                survey.in_progress.push(name);
            } else if folder.is_dir() {
                survey.incomplete.push((name, folder));
            }
        }
        survey.worlds = self.names("")?;
        // A folder that cannot be read may be a world, so it is listed, and fails when opened.
        survey.worlds.retain(|&name| self.contains(name).unwrap_or(true));
        Ok(survey)
    }

    /// The names whose folder, with `prefix` before it, is an entry here, in order.
    fn names(&self, prefix: &str) -> Result<Vec<WorldName>, StoreError> {
        let entries = match fs::read_dir(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return check_links(&self.0).map(|()| Vec::new()).at(&self.0);
            }
            result => result.at(&self.0)?,
        };
        let mut names = Vec::new();
        for entry in entries {
            let entry = entry.at(&self.0)?.file_name();
            names.extend(entry.to_str().and_then(|entry| world_name(entry.strip_prefix(prefix)?)));
        }
        names.sort();
        Ok(names)
    }

    pub(super) fn check_writable(&self) -> Result<(), StoreError> {
        // A folder that is not there yet will be made in the nearest one that is.
        let folder = self.0.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("."));
        let probe = folder.join(format!("chunkwire-probe-{}", std::process::id()));
        fs::write(&probe, "probe").and(fs::remove_file(&probe)).at(&self.0)
    }

    pub(super) fn mark_incomplete(&self, name: WorldName) -> Result<(), StoreError> {
        match self.contains(name)? {
            true => Ok(()),
            false => tools::create_folder(&self.temporary(name)),
        }
    }

    pub(super) fn contains(&self, name: WorldName) -> Result<bool, StoreError> {
        Ok(tools::contents(&self.path(name))? == Contents::World)
    }

    pub(super) fn writer(&self, name: WorldName, background: Rgb) -> Result<MmapStore, StoreError> {
        let path = self.path(name);
        if tools::contents(&path)? == Contents::Foreign {
            return Err(StoreError::invalid("this is not a world, and is left alone")).at(&path);
        }
        MmapStore::open(path, background)
    }

    pub(super) fn reader(&self, name: WorldName) -> Result<MmapStore, StoreError> {
        MmapStore::open_read_only(self.existing(name)?)
    }

    pub(super) fn stored_bytes(&self, name: WorldName) -> Result<u64, StoreError> {
        tools::stored_bytes(&self.existing(name)?)
    }

    pub(super) fn create(&self, name: WorldName, background: Rgb) -> Result<NewWorld, StoreError> {
        Ok(NewWorld(Box::new(StagedFolder::start(
            &self.temporary(name),
            self.path(name),
            background,
        )?)))
    }

    pub(super) fn remove(&self, name: WorldName) -> Result<RemoveReport, StoreError> {
        let doomed = |number: u32| self.0.join(format!("{REMOVED}{number}-{}", folder_name(name)));
        let mut number = 1;
        // An earlier removal may have been cut off, or have left others' files.
        loop {
            removal::finish_removal(&doomed(number))?;
            if doomed(number).symlink_metadata().is_err() {
                return removal::remove(&self.existing(name)?, &doomed(number));
            }
            number += 1;
        }
    }

    pub(super) fn rename(&self, from: WorldName, to: WorldName) -> Result<(), StoreError> {
        removal::rename(&self.existing(from)?, &self.path(to))
    }

    pub(super) fn verify(
        &self,
        name: WorldName,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<VerifyReport, StoreError> {
        tools::verify(&self.existing(name)?, progress)
    }

    pub(super) fn compact(
        &self,
        name: WorldName,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<CompactReport, StoreError> {
        tools::compact(&self.existing(name)?, progress)
    }

    pub(super) fn repair(
        &self,
        name: WorldName,
        backup: Option<&CopySource>,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<RepairReport, StoreError> {
        tools::repair(&self.existing(name)?, backup, progress)
    }

    /// The folder of a world that must exist.
    fn existing(&self, name: WorldName) -> Result<PathBuf, StoreError> {
        if self.contains(name)? {
            return Ok(self.path(name));
        }
        let (mut cause, temporary) = (format!("there is no world `{name}`"), self.temporary(name));
        if temporary.is_dir() {
            cause += &format!(", only the unfinished {}", temporary.display());
        }
        Err(StoreError::invalid(cause)).at(&self.0)
    }
}

impl fmt::Display for DataFolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

/// Windows drops a trailing dot and takes some names for devices, with any extension. Unix hides a
/// name with a leading dot, so that `cp data/*` would miss it.
fn folder_name(name: WorldName) -> String {
    let name = name.as_str();
    let is_device = matches!(
        name.split('.').next().unwrap_or(name).as_bytes(),
        b"con"
            | b"prn"
            | b"aux"
            | b"nul"
            | [b'c', b'o', b'm', b'0'..=b'9']
            | [b'l', b'p', b't', b'0'..=b'9']
    );
    match is_device || name.starts_with('.') || name.ends_with('.') {
        true => format!("{ESCAPED}{}", name.replace('.', "-")),
        false => name.into(),
    }
}

fn world_name(folder: &str) -> Option<WorldName> {
    let name = folder.strip_prefix(ESCAPED).unwrap_or(folder).replace('-', ".").parse().ok()?;
    (folder_name(name) == folder).then_some(name)
}

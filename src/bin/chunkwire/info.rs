//! `chunkwire info`.

use std::collections::BTreeMap;

use anyhow::Result;
use chunkwire::store::{Metadata, StoreError, Worlds};
use chunkwire::{PixelRect, RegionRect, Rgb, WorldName};
use serde_json::{Value, json};

use crate::console::{count, say};
use crate::data::{self, Data};
use crate::history::HistoryInfo;

#[derive(clap::Args)]
pub struct Info {
    #[command(flatten)]
    data: Data,
    /// Print JSON in place of a table
    #[arg(long)]
    json: bool,
}

impl Info {
    pub fn run(&self) -> Result<()> {
        let worlds = self.data.open()?;
        // JSON lists the unfinished worlds itself.
        let survey = if self.json { worlds.survey()? } else { data::survey(&worlds)? };
        let mut infos = Vec::new();
        let result = self.data.each_world(&worlds, &survey, |name| {
            let info = WorldInfo::read(&worlds, name)?;
            let fault = info.metadata.as_ref().err().or(info.history.as_ref().err()).cloned();
            infos.push(info);
            Ok(fault.map_or(Ok(()), Err)?)
        });
        let left = survey.incomplete.iter().map(|(name, _)| name);
        let unfinished: Vec<_> = left.chain(&survey.in_progress).map(WorldName::as_str).collect();
        if result.is_ok() || !infos.is_empty() || !unfinished.is_empty() {
            self.print(&infos, &unfinished)?;
        }
        result
    }

    fn print(&self, infos: &[WorldInfo], unfinished: &[&str]) -> Result<()> {
        if self.json {
            let worlds: Vec<_> = infos.iter().map(WorldInfo::to_json).collect();
            let mut all = json!({ "worlds": worlds });
            if !unfinished.is_empty() {
                all["incomplete"] = json!(unfinished);
            }
            return say(format_args!("{all:#}"));
        }
        let heading =
            ["world", "background", "regions", "bytes", "bounds in pixels"].map(String::from);
        for [name, background, regions, bytes, bounds] in
            [heading].into_iter().chain(infos.iter().map(WorldInfo::to_row))
        {
            say(format_args!("{name:24} {background:10} {regions:>9} {bytes:>14}  {bounds}"))?;
        }
        for info in infos {
            let sizes = info.metadata_sizes().unwrap_or_default().into_iter();
            let list: Vec<_> = sizes
                .map(|(name, bytes)| format!("{} ({})", name.escape_debug(), count(bytes, "byte")))
                .collect();
            if !list.is_empty() {
                say(format_args!("{}: metadata: {}", info.name, list.join(", ")))?;
            }
            if let Ok(Some(history)) = &info.history {
                say(format_args!("{}: history: {history}", info.name))?;
            }
        }
        Ok(())
    }
}

struct WorldInfo {
    name: WorldName,
    background: Rgb,
    regions: usize,
    bounds: Option<PixelRect>,
    bytes: u64,
    metadata: Result<Metadata, StoreError>,
    history: Result<Option<HistoryInfo>, StoreError>,
}

impl WorldInfo {
    fn read(worlds: &Worlds, name: WorldName) -> Result<Self> {
        data::using(worlds.reader(name)?, |store| {
            let regions = store.list_regions()?;
            let bounds = regions.iter().copied().map(RegionRect::from).reduce(RegionRect::union);
            Ok(Self {
                name,
                background: store.background(),
                regions: regions.len(),
                bounds: bounds.map(|bounds| bounds.chunks().pixels()),
                bytes: worlds.stored_bytes(name)?,
                metadata: store.metadata(),
                history: HistoryInfo::read(store),
            })
        })
    }

    /// The length of each value, if the metadata could be read. The values may be secret.
    fn metadata_sizes(&self) -> Option<BTreeMap<&str, usize>> {
        Some(self.metadata.as_ref().ok()?.iter().map(|(name, value)| (name, value.len())).collect())
    }

    fn to_row(&self) -> [String; 5] {
        let bounds = self.bounds.map_or("none".into(), |bounds| bounds.to_string());
        [
            self.name.to_string(),
            self.background.to_string(),
            self.regions.to_string(),
            self.bytes.to_string(),
            bounds,
        ]
    }

    fn to_json(&self) -> Value {
        let bounds = self.bounds.map(|at| {
            json!({"x": at.min().x(), "y": at.min().y(), "width": at.width(), "height": at.height()})
        });
        let mut fields = json!({
            "name": self.name.as_str(),
            "background": self.background.to_string(),
            "regions": self.regions,
            "bounds": bounds,
            "bytes": self.bytes,
        });
        let sizes = self.metadata_sizes();
        if sizes.as_ref().is_none_or(|sizes| !sizes.is_empty()) {
            fields["metadata"] = json!(sizes);
        }
        if !matches!(self.history, Ok(None)) {
            fields["history"] =
                json!(self.history.iter().flatten().next().map(HistoryInfo::to_json));
        }
        fields
    }
}

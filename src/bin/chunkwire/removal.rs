//! `chunkwire remove` and `rename`.

use anyhow::Result;
use chunkwire::WorldName;

use crate::console::{count, say};
use crate::data::Data;

#[derive(clap::Args)]
pub struct Remove {
    #[command(flatten)]
    data: Data,
    /// The world's name
    world: WorldName,
}

impl Remove {
    pub fn run(&self) -> Result<()> {
        let (worlds, name) = (self.data.open()?, self.world);
        let report = worlds.remove(name)?;
        say(format_args!(
            "{name}: removed from {worlds}, freeing {}",
            count(report.bytes, "byte")
        ))?;
        report.left.map_or(Ok(()), |folder| {
            say(format_args!(
                "{name}: {} is left alone, as it lay behind a link or holds other files",
                folder.display()
            ))
        })
    }
}

#[derive(clap::Args)]
pub struct Rename {
    #[command(flatten)]
    data: Data,
    /// The world's name
    world: WorldName,
    /// Its new name, which no world may have
    new: WorldName,
}

impl Rename {
    pub fn run(&self) -> Result<()> {
        self.data.open()?.rename(self.world, self.new)?;
        say(format_args!("{}: renamed to {}", self.world, self.new))
    }
}

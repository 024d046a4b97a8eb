//! The `chunkwire` command: moves pictures and worlds in and out of a server's data, and looks
//! after it.

mod console;
mod data;
mod download;
mod export;
mod export_map;
mod fill;
mod history;
mod import;
mod info;
mod maintenance;
mod node;
mod output;
mod picture;
mod removal;

use std::process::ExitCode;

use clap::Parser;

/// Imports, exports and looks after the worlds of a chunkwire server.
#[derive(Parser)]
#[command(name = "chunkwire", version)]
enum Command {
    /// Paint a PNG on to a world, creating the world if it is new
    Import(import::Import),
    /// Save a part of a world as a PNG
    Export(export::Export),
    /// Save a world at every zoom as a PMTiles archive, for static hosting
    ExportMap(export_map::ExportMap),
    /// Replace whole regions with generated pixels, for tests
    Fill(fill::Fill),
    /// List each world's regions, bounds, bytes and history
    Info(info::Info),
    /// Check every checksum, tile and history, and list what is damaged
    Verify(maintenance::Verify),
    /// Make a consistent copy of every world
    Backup(maintenance::Backup),
    /// Merge each world to its smallest form
    Compact(maintenance::Compact),
    /// Restore what is damaged from a backup, or else keep what is left of it
    Repair(maintenance::Repair),
    /// Print a world's edits as CSV, oldest first
    History(history::List),
    /// Save how a part of a world came to be, as an animated PNG
    Timelapse(history::Timelapse),
    /// Void a selection of edits, or undo that
    Rollback(history::Rollback),
    /// Drop a world's old history, or all of it
    Prune(history::Prune),
    /// Apply a log of edits under its own times and authors, and turn history on
    Replay(history::Replay),
    /// Delete a world for good, without asking
    Remove(removal::Remove),
    /// Give a world another name
    Rename(removal::Rename),
    /// Save a part of a live server's world as a PNG
    Download(download::Download),
    /// Convert the worlds of a stopped Node server
    ImportNode(node::ImportNode),
}

fn main() -> ExitCode {
    let command = Command::parse();
    env_logger::init_from_env(env_logger::Env::new().default_filter_or("chunkwire=warn"));
    let result = match command {
        Command::Import(command) => command.run(),
        Command::Export(command) => command.run(),
        Command::ExportMap(command) => command.run(),
        Command::Fill(command) => command.run(),
        Command::Info(command) => command.run(),
        Command::Verify(command) => command.run(),
        Command::Backup(command) => command.run(),
        Command::Compact(command) => command.run(),
        Command::Repair(command) => command.run(),
        Command::History(command) => command.run(),
        Command::Timelapse(command) => command.run(),
        Command::Rollback(command) => command.run(),
        Command::Prune(command) => command.run(),
        Command::Replay(command) => command.run(),
        Command::Remove(command) => command.run(),
        Command::Rename(command) => command.run(),
        Command::Download(command) => command.run(),
        Command::ImportNode(command) => command.run(),
    };
    result.inspect_err(console::complain).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

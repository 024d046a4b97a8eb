//! Runs the comparisons and prints the table of ratios. Arguments pick sections by name.

mod store;
mod table;
#[cfg(feature = "voxel")]
mod voxel;
mod worlds;

use table::Table;
use worlds::World;

type Section = (&'static str, fn(&[World], &mut Table));

const SECTIONS: &[Section] = &[
    ("store", store::run),
    #[cfg(feature = "voxel")]
    ("voxel", |_, table| voxel::run(table)),
];

fn main() {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let (worlds, mut table) = (worlds::all(), Table::start());
    for (name, run) in SECTIONS {
        if chosen.is_empty() || chosen.iter().any(|word| word == name) {
            run(&worlds, &mut table);
        }
    }
}

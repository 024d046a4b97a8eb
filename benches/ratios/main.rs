//! Runs the comparisons and prints the table of ratios. Arguments pick sections by name, a number
//! says how many runs to make, and `chart` draws the manual's chart instead.

mod chart;
mod kernels;
mod lmdb;
mod loopback;
mod merging;
mod served;
#[path = "../../tests/support/server.rs"]
#[allow(dead_code, reason = "shared with the tests")]
mod server;
mod store;
mod table;
mod view;
#[cfg(feature = "voxel")]
mod voxel;
mod worlds;

use table::Table;
use worlds::World;

type Section = (&'static str, fn(&[World], &mut Table));

const SECTIONS: &[Section] = &[
    ("view", view::run),
    ("loopback", loopback::run),
    ("kernels", kernels::run),
    ("edits", kernels::run_edits),
    ("hooks", view::run_hooks),
    ("store", store::run),
    ("saves", store::run_saves),
    ("written", store::run_written),
    ("scale", store::run_scale),
    ("map", store::map::run),
    ("merging", merging::run),
    #[cfg(feature = "voxel")]
    ("voxel", |_, table| voxel::run(table)),
];

fn main() {
    let mut chosen: Vec<_> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    if chosen == ["chart"] {
        return chart::draw();
    }
    let runs = chosen.iter().find_map(|word| word.parse().ok()).unwrap_or(1);
    chosen.retain(|word| word.parse::<u32>().is_err());
    let (worlds, mut table) = (worlds::all(), Table::default());
    for _ in 0..runs {
        for (name, run) in SECTIONS {
            if chosen.is_empty() || chosen.iter().any(|word| word == name) {
                run(&worlds, &mut table);
            }
        }
    }
    table.print();
}

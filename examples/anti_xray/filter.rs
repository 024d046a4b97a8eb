//! The hook that hides ore.

use chunkwire::ViewerId;
use chunkwire::hook::{SendEvent, SendHook};
use chunkwire::voxel::{Column, ColumnPos, RangeError};

const AIR: u16 = 0;
const STONE: u16 = 1;
/// The steps to the four columns that share a face with one.
pub const SIDES: [(i32, i32); 4] = [(-1, 0), (1, 0), (0, -1), (0, 1)];

/// Shows stone in place of every ore that has no transparent neighbour.
pub struct OreFilter;

impl SendHook<Column> for OreFilter {
    /// Everyone gets the same, so each column is filtered and compressed once.
    fn group(&self, _: ViewerId, _: ColumnPos) -> Option<u64> {
        Some(0)
    }

    fn on_send(&self, event: &mut SendEvent<'_, Column>) {
        let sides = SIDES.map(|(dx, dz)| event.neighbour(dx, dz).expect("one column away"));
        hide_ores(event.snapshot_mut(), &sides).expect("the filter stays inside the column");
    }
}

/// `sides` are the columns at [`SIDES`].
pub fn hide_ores(column: &mut Column, sides: &[Option<Column>; 4]) -> Result<(), RangeError> {
    // Ore and stone are both opaque, so hiding one ore does not alter the verdict on the next.
    for [x, y, z] in ores(column)? {
        let faces = [[-1, 0, 0], [1, 0, 0], [0, -1, 0], [0, 1, 0], [0, 0, -1], [0, 0, 1]];
        let mut exposed = false;
        for [dx, dy, dz] in faces {
            exposed |= is_transparent(block_near(column, sides, [x + dx, y + dy, z + dz])?);
        }
        if !exposed {
            column.set_block_id(x, y, z, STONE)?;
            column.set_block_data(x, y, z, 0)?;
        }
    }
    Ok(())
}

/// Where the column has ore.
pub fn ores(column: &Column) -> Result<Vec<[i32; 3]>, RangeError> {
    let mut found = Vec::new();
    for y in 0..256 {
        if column.is_section_empty(y >> 4)? {
            continue;
        }
        for z in 0..16 {
            for x in 0..16 {
                if matches!(column.block_id(x, y, z)?, 14..=16 | 21 | 56 | 73 | 74 | 129 | 153) {
                    found.push([x, y, z]);
                }
            }
        }
    }
    Ok(found)
}

/// The block at a place up to one step outside the column. Nobody looks in from below the world,
/// or from a column that is not loaded.
fn block_near(
    column: &Column,
    sides: &[Option<Column>; 4],
    [x, y, z]: [i32; 3],
) -> Result<u16, RangeError> {
    let side = SIDES.iter().position(|&side| side == (x >> 4, z >> 4));
    match (y, side.map_or(Some(column), |side| sides[side].as_ref())) {
        (256.., _) => Ok(AIR),
        (..0, _) | (_, None) => Ok(STONE),
        (_, Some(column)) => column.block_id(x & 15, y, z & 15),
    }
}

/// Whether a block of 1.7.10 is anything but a full, opaque cube.
#[rustfmt::skip]
fn is_transparent(id: u16) -> bool {
    matches!(
        id,
        0 | 6 | 8..=11 | 18 | 20 | 26..=34 | 36..=40 | 44 | 50..=55 | 59 | 60 | 63..=72 | 75..=79
            | 81 | 83 | 85 | 90 | 92..=96 | 101 | 102 | 104..=109 | 111 | 113..=120 | 122
            | 126..=128 | 130..=132 | 134..=136 | 138..=151 | 154 | 156 | 157 | 160 | 161 | 163
            | 164 | 171 | 175
    )
}

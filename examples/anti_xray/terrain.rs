//! Hills with caves and ore, the same on every run.

use chunkwire::voxel::{Column, ColumnPos, ColumnRect, RangeError};

/// The 7 x 7 columns around the origin.
pub fn generate() -> Vec<Column> {
    let mut random = fastrand::Rng::with_seed(17);
    let area = ColumnRect::around(ColumnPos::new(0, 0), 3);
    area.iter().map(|pos| column(pos, &mut random).expect("all within range")).collect()
}

fn column(pos: ColumnPos, random: &mut fastrand::Rng) -> Result<Column, RangeError> {
    let mut column = Column::new(pos);
    for (x, z) in (0..16).flat_map(|z| (0..16).map(move |x| (x, z))) {
        let (east, south) = (f64::from(pos.x * 16 + x), f64::from(pos.z * 16 + z));
        let surface = (66.0 + 6.0 * (east / 13.0).sin() * (south / 17.0).cos()) as i32;
        for y in 0..=surface {
            let cave = (east / 7.0).sin() + (south / 9.0).sin() + (f64::from(y) / 4.0).sin() > 2.0;
            let id = match (y, surface - y, random.u16(..1000)) {
                (0, ..) => 7,          // bedrock
                (_, 0, _) => 2,        // grass
                (_, 1..=3, _) => 3,    // dirt
                _ if cave => 0,        // air
                (.., 0..10) => 16,     // coal
                (.., 10..15) => 15,    // iron
                (..32, _, 15) => 14,   // gold
                (..16, _, 16) => 56,   // diamond
                (..16, _, ..22) => 73, // redstone
                _ => 1,                // stone
            };
            column.set_block_id(x, y, z, id)?;
            column.set_sky_light(x, y, z, 0)?;
        }
    }
    Ok(column)
}

//! Paints one chunk of the map: the ground, then what stands on it.

use super::hash;
use super::sprites::{self, Sprite};
use super::terrain::{
    GROUNDS, HILLS, LOWLAND, Land, MOUNTAINS, RIVER, SHORE, SNOW, blend, ground, signed,
};
use crate::canvas::{Chunk, Rgb};
use crate::geometry::ChunkPos;

const RIVER_WATER: u32 = 0x55B4D4;
const ROAD: u32 = 0xD9C9A3;
const TRUNK: u32 = 0x5B3D28;
const OAK: [u32; 4] = [0x6DBE45, 0x3F9139, 0x276334, TRUNK];
const AUTUMN_OAK: [u32; 4] = [0xF2BE45, 0xDB8433, 0xA2502A, TRUNK];
const PINE: [u32; 4] = [0x3E8E58, 0x276E4A, 0x194D3A, TRUNK];
const ROOFS: [[u32; 2]; 4] =
    [[0xD9553F, 0x9E3630], [0xE5803C, 0xA9532B], [0xC2453E, 0x862C2E], [0x5878AE, 0x3A5182]];
const CROPS: [[u32; 2]; 4] =
    [[0xF0CF5E, 0xD9AC42], [0xB9D665, 0x8DB548], [0xB98A56, 0x96693F], [0xE8C252, 0xF5DE85]];

/// What people have made of a chunk.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Plot {
    Wild,
    Field,
    Street,
}

struct Painter {
    chunk: Chunk,
    seed: u64,
    /// The chunk's first pixel.
    left: i32,
    top: i32,
}

pub(super) fn draw(pos: ChunkPos, seed: u64) -> Chunk {
    let (x, y) = (pos.x(), pos.y());
    let mut painter = Painter { chunk: Chunk::new(pos, [0; 768]), seed, left: x * 16, top: y * 16 };
    let corners = corners(x, y, seed);
    let dice = hash(x, y, !seed);
    painter.ground(corners);
    let highest = corners.iter().map(|land| land.height).fold(f32::MIN, f32::max);
    match plot(x, y, seed, || corners) {
        Plot::Street => painter.street(dice),
        Plot::Field => painter.field(dice),
        Plot::Wild if highest < -0.02 => painter.sea(dice, highest),
        Plot::Wild => painter.wilderness(),
    }
    painter.chunk
}

fn corners(x: i32, y: i32, seed: u64) -> [Land; 4] {
    [(x, y), (x + 1, y), (x, y + 1), (x + 1, y + 1)].map(|(x, y)| Land::at(x * 16, y * 16, seed))
}

/// Each region may have one town, which takes the low, dry chunks around its middle.
fn plot(x: i32, y: i32, seed: u64, corners: impl FnOnce() -> [Land; 4]) -> Plot {
    let [middle_x, middle_y, size, ..] = hash(x >> 4, y >> 4, seed ^ 1 << 48).to_le_bytes();
    let offset = |chunk: i32, middle: u8| (chunk & 15) - 5 - i32::from(middle % 6);
    let distance = offset(x, middle_x).pow(2) + offset(y, middle_y).pow(2);
    let ragged = distance + (hash(x, y, seed ^ 2 << 48) % 4) as i32 * (1 + distance / 4);
    let plot = match i32::from(size % 16) {
        size if ragged < size => Plot::Street,
        size if ragged < size * 3 => Plot::Field,
        _ => return Plot::Wild,
    };
    let corners = corners();
    let low = corners.iter().all(|land| (LOWLAND..HILLS + 0.08).contains(&land.height));
    let dry = |side: f32| corners.iter().all(|land| land.river * side > RIVER);
    if low && (dry(1.0) || dry(-1.0)) { plot } else { Plot::Wild }
}

#[inline]
fn rgb(color: u32) -> Rgb {
    let [_, channels @ ..] = color.to_be_bytes();
    Rgb(channels)
}

impl Painter {
    /// Colours a pixel, counted from the chunk's corner, if it lies in the chunk.
    #[inline]
    fn put(&mut self, x: i32, y: i32, color: u32) {
        if (0..16).contains(&x) && (0..16).contains(&y) {
            self.chunk.set_pixel((y * 16 + x) as u8, rgb(color));
        }
    }

    fn stamp(&mut self, sprite: Sprite, left: i32, top: i32, palette: &[u32]) {
        for (y, row) in (top..).zip(sprite).filter(|(y, _)| (0..16).contains(y)) {
            for (x, digit) in (left..).zip(row.bytes()).filter(|&(_, digit)| digit != b' ') {
                self.put(x, y, palette[usize::from(digit - b'0')]);
            }
        }
    }

    fn ground(&mut self, corners: [Land; 4]) {
        let (heights, rivers) = (corners.map(|land| land.height), corners.map(|land| land.river));
        // Finer bumps, every 8 pixels, keep the coasts from looking ruled.
        let rough: [f32; 9] = std::array::from_fn(|index| {
            let (column, row) = (index as i32 % 3, index as i32 / 3);
            let bump = signed(hash(self.left / 8 + column, self.top / 8 + row, self.seed));
            blend(heights, column as f32 / 2.0, row as f32 / 2.0) + bump * 0.016
        });
        let mut level = ground(rough[0], 0);
        if rough.iter().all(|&height| height < -0.02 && ground(height, level) == level) {
            *self.chunk.pixels_mut() = rgb(GROUNDS[level].1).fill();
            return;
        }
        for (y, half) in (0..16).flat_map(|y| [(y, 0), (y, 1)]) {
            let first = (y / 8 * 3 + half) as usize;
            let square = [0, 1, 3, 4].map(|corner| rough[first + corner]);
            let down = (y % 8) as f32 / 8.0;
            for x in half * 8..half * 8 + 8 {
                let across = (x % 8) as f32 / 8.0;
                let height = blend(square, across, down);
                level = ground(height, level);
                let mut color = GROUNDS[level].1;
                if height > SHORE - 0.03 {
                    // Higher ground two pixels to the north shows its cliff here.
                    let behind = ground(blend(square, across, down - 0.25), level);
                    color = GROUNDS[behind].2.filter(|_| behind > level).unwrap_or(color);
                    let river = blend(rivers, x as f32 / 16.0, y as f32 / 16.0);
                    if river.abs() < RIVER * (MOUNTAINS - height) * 2.2 {
                        color = RIVER_WATER;
                    }
                }
                self.put(x, y, color);
            }
        }
    }

    fn sea(&mut self, dice: u64, height: f32) {
        let [kind, x, y, rare, ..] = dice.to_le_bytes().map(i32::from);
        if kind < 2 && rare < 200 && height > -0.3 {
            self.stamp(sprites::BOAT, x % 5, y % 6, &[0xFAF6EA, 0xA9703F, TRUNK, 0xE04A3C]);
        } else if kind < 70 {
            self.stamp(sprites::WAVE, x % 9, y % 14, &[GROUNDS[ground(height, 0) + 1].1]);
        }
    }

    /// Trees and peaks stand in staggered rows, and reach over the edges of chunks.
    fn wilderness(&mut self) {
        for row in self.top / 8 - 1..=self.top / 8 + 1 {
            for column in self.left / 8 - 2..=self.left / 8 + 1 {
                let dice = hash(column, row, self.seed ^ 3 << 48).to_le_bytes();
                let x = column * 8 + (row & 1) * 4 + i32::from(dice[0] % 3);
                let y = row * 8 + i32::from(dice[1] % 4);
                let (left, top) = (x - self.left, y - self.top);
                if (-10..16).contains(&left)
                    && (-6..16).contains(&top)
                    && let Some((sprite, palette)) = self.growth(x, y, dice)
                {
                    self.stamp(sprite, left, top, palette);
                }
            }
        }
    }

    /// What stands with its top left corner at a pixel of the world.
    fn growth(&self, x: i32, y: i32, dice: [u8; 8]) -> Option<(Sprite, &'static [u32])> {
        let land = Land::at(x + 3, y + 6, self.seed);
        let woods = land.woods + f32::from(dice[2]) / 1500.0;
        let growth: (Sprite, &[u32]) = match land.height {
            ..LOWLAND => return None,
            SNOW.. if dice[3] < 90 => (sprites::PEAK, &[0xFFFFFF, 0xD5DEEB, 0xB9C7DB, 0x8E9DB5]),
            MOUNTAINS.. if dice[3] < 90 => {
                (sprites::PEAK, &[0xF3F6FA, 0xC4BDB0, 0xB9C7DB, 0x665E56])
            }
            MOUNTAINS.. => return None,
            _ if land.river.abs() < RIVER * 2.0 => return None,
            HILLS.. if woods > 0.0 => (sprites::PINE, &PINE),
            _ if woods > 0.62 && dice[3] < 190 => (sprites::OAK, &AUTUMN_OAK),
            _ if woods > 0.16 || dice[4] < 6 => (sprites::OAK, &OAK),
            _ if dice[4] < 14 => (sprites::FLOWERS, &[0xFFF7DB, 0x568F3F]),
            _ => return None,
        };
        // A town's chunks draw no trees, so nothing may reach into one.
        let wild = [(0, 0), (6, 0), (0, 6), (6, 6)].iter().all(|(right, below)| {
            let (x, y) = ((x + right) >> 4, (y + below) >> 4);
            (x * 16, y * 16) == (self.left, self.top)
                || plot(x, y, self.seed, || corners(x, y, self.seed)) == Plot::Wild
        });
        wild.then_some(growth)
    }

    fn field(&mut self, dice: u64) {
        let crop = CROPS[dice as usize % CROPS.len()];
        for (x, y) in (1..16).flat_map(|y| (1..16).map(move |x| (x, y))) {
            let furrow = if dice >> 8 & 3 == 0 { (x - 1) / 3 } else { y };
            self.put(x, y, crop[furrow as usize % 2]);
        }
    }

    fn street(&mut self, dice: u64) {
        for (along, edge) in (0..16).flat_map(|along| [(along, 0), (along, 15)]) {
            self.put(along, edge, ROAD);
            self.put(edge, along, ROAD);
        }
        let [roof, eaves] = ROOFS[dice as usize % ROOFS.len()];
        let (sprite, top) = match dice >> 8 & 7 {
            0 => (sprites::HALL, 3),
            1..=3 => (sprites::COTTAGES, 2),
            _ => (sprites::HOUSE, 4),
        };
        self.stamp(sprite, 2, top, &[roof, eaves, 0xF7ECD4, 0x4C7FB0, TRUNK]);
    }
}

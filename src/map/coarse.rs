//! The zooms that come from the store's overview. The squares that hooks touch are left out of it,
//! and worked out afresh, so that not even rounding depends on what they hide.

use super::error::MapError;
use super::shown::Shown;
use crate::canvas::Rgb;
use crate::geometry::{RegionPos, Square};
use crate::hook::Coverage;
use crate::store::overview::node::{self, DEPTHS, Mean};
use crate::store::{Overview, RegionStore, StoreError, StoreErrorKind};

/// A tile's pixels are this much deeper than it.
const PIXEL_STEPS: u32 = 8;
pub(super) const MAX_ZOOM: u8 = (DEPTHS[0] - PIXEL_STEPS) as u8;
/// Enough to ask about every region of a tile of zoom 8.
const MAX_QUESTIONS: usize = 1 << 19;
const MAX_COVERED_REGIONS: usize = 4096;

pub(super) fn draw(shown: &mut Shown<'_>, tile: Square) -> Result<Vec<u8>, MapError> {
    let mut plan = Plan::default();
    plan.add(shown, tile)?;
    let untouched = || {
        let (overview, mut sums) = (overview(shown.store, tile)?, Sums::new(shown.store, tile));
        for &square in &plan.untouched {
            overview.visit(square, tile.depth + PIXEL_STEPS, |part, mean| sums.add(part, mean))?;
        }
        Ok::<_, StoreError>(sums)
    };
    // A store makes a part of its overview again once a read has found it damaged.
    let mut sums = untouched().or_else(|error| match error.kind() {
        StoreErrorKind::Damaged => untouched(),
        _ => Err(error),
    })?;
    shown.tiles(plan.covered, |pos, averages| {
        for (number, mean) in (4 * pos.place()..).zip(node::quarters(averages)) {
            sums.add(Square { depth: DEPTHS[0], number }, mean);
        }
    })?;
    Ok(sums.pixels())
}

/// An overview that has at least `tile`.
fn overview(store: &dyn RegionStore, tile: Square) -> Result<Overview, StoreError> {
    match store.overview() {
        Err(error) if error.kind() == StoreErrorKind::Unsupported => {
            let (mut overview, mut all) =
                (Overview::new(store.background()), store.list_regions()?);
            all.retain(|pos| tile.numbers_at(Square::REGION).contains(&pos.place()));
            overview.refresh(all, |positions| store.load_tiles(positions)).map(|()| overview)
        }
        kept => kept,
    }
}

/// The parts of a tile that are not hidden.
#[derive(Default)]
struct Plan {
    untouched: Vec<Square>,
    covered: Vec<RegionPos>,
    questions: usize,
}

impl Plan {
    /// Says whether all of `square` is untouched.
    fn add(&mut self, shown: &Shown<'_>, square: Square) -> Result<bool, MapError> {
        self.questions += 1;
        if self.questions > MAX_QUESTIONS || self.covered.len() > MAX_COVERED_REGIONS {
            return Err(MapError::TooCostly);
        }
        match shown.coverage(square.regions()) {
            Coverage::Untouched => {}
            Coverage::Hidden => return Ok(false),
            Coverage::Mixed if square.depth == Square::REGION => {
                self.covered.push(RegionPos::at_place(square.number));
                return Ok(false);
            }
            Coverage::Mixed => {
                let mut is_untouched = true;
                for quarter in square.squares_at(square.depth + 1) {
                    is_untouched &= self.add(shown, quarter)?;
                }
                if !is_untouched {
                    return Ok(false);
                }
                self.untouched.truncate(self.untouched.len() - 4);
            }
        }
        self.untouched.push(square);
        Ok(true)
    }
}

/// How far each pixel of a tile is from the background, in Z-order.
struct Sums {
    background: Rgb,
    pixel_depth: u32,
    pixels: Vec<[f32; 3]>,
}

impl Sums {
    fn new(store: &dyn RegionStore, tile: Square) -> Self {
        let pixels = vec![[0.0; 3]; 1 << (2 * PIXEL_STEPS)];
        Self { background: store.background(), pixel_depth: tile.depth + PIXEL_STEPS, pixels }
    }

    /// `part` lies within one pixel.
    #[inline]
    fn add(&mut self, part: Square, mean: Mean) {
        let bits = 2 * (part.depth - self.pixel_depth);
        let weight = 1.0 / (256_u32 << bits) as f32;
        let pixel = &mut self.pixels[usize::from((part.number >> bits) as u16)];
        for ((sum, value), blank) in pixel.iter_mut().zip(mean).zip(node::mean_of(self.background))
        {
            *sum += (f32::from(value) - f32::from(blank)) * weight;
        }
    }

    fn pixels(&self) -> Vec<u8> {
        let columns: [_; 256] =
            std::array::from_fn(|x| Square::at(PIXEL_STEPS, [x as u32, 0]).number);
        let base = self.background.0.map(|value| f32::from(value) + 0.5);
        let mut pixels = Vec::with_capacity(self.pixels.len());
        for row in columns.map(|number| number << 1) {
            pixels.extend(columns.iter().map(|column| {
                let sums = self.pixels[(row | column) as usize];
                [0, 1, 2].map(|channel| (base[channel] + sums[channel]) as u8)
            }));
        }
        pixels.into_flattened()
    }
}

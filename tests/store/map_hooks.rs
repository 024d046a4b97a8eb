//! What hooks hide leaves no trace on the map.

use std::sync::Arc;

use chunkwire::hook::{Coverage, SendEvent, SendHook};
use chunkwire::map::{Map, MapError, TilePos};
use chunkwire::{Chunk, ChunkRect, PixelRect, RegionPos, RegionRect, RegionStore, Rgb, ViewerId};

use crate::map::{assert_shows, column, field, whole};
use crate::site::{BACKGROUND, Model, Site, at, main_world};

/// Shows an area in one colour.
struct Veil {
    area: PixelRect,
    color: Rgb,
    knows_rectangles: bool,
}

impl Veil {
    fn apply(&self, chunk: &mut Chunk) {
        let all = ChunkRect::from(chunk.pos()).pixels();
        match self.area.intersection(all) {
            Some(part) if part == all => *chunk.pixels_mut() = self.color.fill(),
            Some(part) => part.iter().for_each(|pos| chunk.set_pixel(pos.index(), self.color)),
            None => {}
        }
    }
}

impl SendHook<Chunk> for Veil {
    fn covers(&self, _: ViewerId, region: RegionPos) -> bool {
        self.area.chunks().regions().contains(region)
    }

    fn coverage(&self, _: ViewerId, min: RegionPos, max: RegionPos) -> Coverage {
        let asked = RegionRect::from(min).union(max.into()).chunks().pixels();
        match self.area.intersection(asked) {
            _ if !self.knows_rectangles => Coverage::Mixed,
            None => Coverage::Untouched,
            Some(part) if part == asked && self.color == BACKGROUND => Coverage::Hidden,
            Some(_) => Coverage::Mixed,
        }
    }

    fn on_send(&self, event: &mut SendEvent<'_, Chunk>) {
        self.apply(event.snapshot_mut());
    }
}

fn veil(area: &str, color: Rgb, knows_rectangles: bool) -> Arc<Veil> {
    Arc::new(Veil { area: area.parse().unwrap(), color, knows_rectangles })
}

fn map<'a>(store: &'a dyn RegionStore, veils: &[Arc<Veil>]) -> Map<'a> {
    let mut map = Map::new(main_world(), store);
    veils.iter().for_each(|veil| map.add_hook(veil.clone()));
    map
}

/// The model as the veils show it. Those that are not background must be small.
fn veiled(model: &Model, veils: &[Arc<Veil>]) -> Model {
    let mut shown = model.clone();
    for veil in veils {
        for pos in veil.area.chunks().iter().take_while(|_| veil.color != BACKGROUND) {
            let chunks = shown.0.entry(pos.region()).or_default();
            chunks.entry(pos.index()).or_insert_with(|| Chunk::filled(pos, BACKGROUND));
        }
        shown
            .0
            .values_mut()
            .flat_map(|chunks| chunks.values_mut())
            .for_each(|chunk| veil.apply(chunk));
    }
    shown
}

#[test]
fn two_worlds_that_differ_only_in_what_is_hidden_have_the_same_map() {
    let veils = [veil("-1000,-2100,1100,2200", BACKGROUND, true)];
    let sites = [Rgb([0; 3]), Rgb::WHITE].map(|secret| {
        let (mut site, paint) = (Site::new(), Veil { color: secret, ..*veils[0] });
        site.draw(field(-16, -16, 200).chain(whole(at(0, 0), 0)).chain(whole(at(-2, -2), 0)).map(
            |mut chunk| {
                paint.apply(&mut chunk);
                chunk
            },
        ));
        site
    });
    let (stores, model) = (sites.each_ref().map(Site::writer), veiled(&sites[0].model, &veils));
    let [dark, light] = stores.each_ref().map(|store| map(&**store, &veils));
    for tile in [at(0, 0), at(-2, -2)].into_iter().flat_map(column) {
        assert_shows(&dark, &model, tile);
        assert!(dark.tile(tile).unwrap() == light.tile(tile).unwrap(), "{tile}");
    }
    let tile = TilePos::of(at(-2, -2), 6).unwrap();
    let [dark, light] = stores.each_ref().map(|store| map(&**store, &[]).tile(tile).unwrap());
    assert!(dark != light, "the secret would not show anyway");
}

#[test]
fn a_later_hook_may_draw_on_what_is_hidden_or_was_never_saved() {
    let mut site = Site::new();
    site.draw(whole(at(0, 0), 0));
    let half = veil("0,-16777216,16777216,33554432", BACKGROUND, true);
    let veils = [half.clone(), veil("100,100,300,200", Rgb([255, 0, 0]), true)];
    let (store, model) = (site.reader(), veiled(&site.model, &veils));
    column(at(1, 0)).for_each(|tile| assert_shows(&map(&*store, &veils), &model, tile));
    assert_eq!(map(&*store, &[half]).drawn().unwrap(), None);
    let right_part = veil("3,0,999,999", BACKGROUND, true);
    assert_eq!(map(&*store, &[right_part]).drawn().unwrap(), "0,0,3,256".parse().ok());
}

#[test]
fn a_tile_that_hooks_make_too_costly_is_refused() {
    let mut site = Site::new();
    site.draw(whole(at(0, 0), 0));
    let store = site.reader();
    for (veil, lowest_zoom) in [
        (veil("10,10,99,99", BACKGROUND, false), 8),
        (veil("1,1,16000000,16000000", BACKGROUND, true), 6),
    ] {
        let (map, model) =
            (map(&*store, std::slice::from_ref(&veil)), veiled(&site.model, &[veil]));
        let mut tiles = column(at(0, 0)).skip(lowest_zoom - 1);
        assert!(matches!(map.tile(tiles.next().unwrap()), Err(MapError::TooCostly)));
        assert_shows(&map, &model, tiles.next().unwrap());
    }
}

//! `--hide`: a send hook that shows some rectangles as background to everyone below moderator.

use std::collections::HashSet;
use std::sync::Arc;

use chunkwire::codec::Rank;
use chunkwire::hook::{Coverage, SendEvent, SendHook};
use chunkwire::session::{Room, RoomEvent};
use chunkwire::{Chunk, ChunkRect, Edit, PixelRect, RegionPos, RegionRect, Rgb, ViewerId};
use parking_lot::RwLock;

/// The same in every world, since a hub's viewer ids are unique across worlds.
struct Rule {
    areas: Vec<PixelRect>,
    moderators: RwLock<HashSet<ViewerId>>,
}

struct Hook {
    rule: Arc<Rule>,
    background: Rgb,
}

impl SendHook<Chunk> for Hook {
    fn covers(&self, viewer: ViewerId, region: RegionPos) -> bool {
        self.rule.areas.iter().any(|area| area.chunks().regions().contains(region))
            && !self.rule.moderators.read().contains(&viewer)
    }

    fn coverage(&self, viewer: ViewerId, min: RegionPos, max: RegionPos) -> Coverage {
        let pixels = RegionRect::from(min).union(max.into()).chunks().pixels();
        let mut parts =
            self.rule.areas.iter().filter_map(|area| area.intersection(pixels)).peekable();
        if parts.peek().is_none() || self.rule.moderators.read().contains(&viewer) {
            return Coverage::Untouched;
        }
        if parts.any(|part| part == pixels) { Coverage::Hidden } else { Coverage::Mixed }
    }

    fn on_send(&self, event: &mut SendEvent<'_, Chunk>) {
        let pixels = ChunkRect::from(event.pos()).pixels();
        for hidden in self.rule.areas.iter().filter_map(|area| area.intersection(pixels)) {
            let chunk = event.snapshot_mut();
            if hidden == pixels {
                return *chunk.pixels_mut() = self.background.fill();
            }
            hidden.iter().for_each(|pixel| chunk.set_pixel(pixel.index(), self.background));
        }
    }
}

/// A handler for the hub's events that keeps `areas` hidden.
pub fn handler(areas: Vec<PixelRect>) -> impl Fn(&mut Room, &RoomEvent) + Send + Sync {
    let rule = Arc::new(Rule { areas, moderators: RwLock::default() });
    move |room, event| match *event {
        _ if rule.areas.is_empty() => {}
        RoomEvent::Opened { .. } => {
            let background = room.batcher().background();
            room.batcher_mut().add_hook(Arc::new(Hook { rule: Arc::clone(&rule), background }));
            let rule = Arc::clone(&rule);
            // Below moderator, setting a pixel is the only edit there is.
            room.add_edit_filter(move |_, rank, edit| {
                rank >= Rank::Moderator || !matches!(edit, Edit::SetPixel(pos, _) if rule.areas.iter().any(|area| area.contains(*pos)))
            });
        }
        RoomEvent::RankChanged { viewer, rank, .. } => {
            let changed = match rank >= Rank::Moderator {
                true => rule.moderators.write().insert(viewer),
                false => rule.moderators.write().remove(&viewer),
            };
            for area in rule.areas.iter().filter(|_| changed) {
                room.batcher_mut().resend(viewer, area.chunks());
            }
        }
        RoomEvent::Left { viewer, .. } => _ = rule.moderators.write().remove(&viewer),
        _ => {}
    }
}

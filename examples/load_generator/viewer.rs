//! One simulated person: looks around, draws near the middle of the screen, and keeps time.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use chunkwire::codec::{ClientPacket, Cursor, PixelUpdate, ServerPacket};
use chunkwire::view::{ViewConfig, ViewLoader};
use chunkwire::{Chunk, Edit, PixelPos, PixelRect, Rgb, WorldName};
use tokio::time::{Instant, sleep_until, timeout};

use crate::client::Client;

const SCREEN: [f64; 2] = [1280.0, 720.0];
/// The first of these shows only tiles.
const ZOOMS: [f64; 8] = [0.125, 2.0, 4.0, 4.0, 8.0, 8.0, 16.0, 16.0];
/// A little more than the largest of those views.
const MEMORY_BYTES: usize = 1280 << 10;
/// How far from the middle of the screen a viewer points and draws, in pixels.
const REACH: i32 = 32;
/// A browser sends its cursor this often while the mouse moves.
const POINT_EVERY: Duration = Duration::from_millis(50);
/// A server with `--nearby` keeps a viewer up to date within this many regions of its cursor.
const LIVE_REGIONS: u32 = 16;
/// A viewer that hears nothing for this long has caught up, or is worth comparing again.
const QUIET: Duration = Duration::from_millis(200);

/// What each viewer does.
#[derive(Clone, Copy)]
pub struct Plan {
    pub area: PixelRect,
    pub edit_every: Option<Duration>,
    pub move_every: Option<Duration>,
    /// Whether its mouse moves all the time.
    pub points: bool,
    pub is_nearby: bool,
}

pub struct Viewer {
    client: Client,
    plan: Plan,
    middle: PixelPos,
    cursor: PixelPos,
    zoom: f64,
    /// Since when the view has been incomplete.
    loading_since: Option<Instant>,
    unannounced: Vec<(PixelUpdate, Instant)>,
    pub view_times: Vec<Duration>,
    pub edit_times: Vec<Duration>,
}

impl Viewer {
    /// Joins, and loads a first view.
    pub async fn join(
        server: SocketAddr,
        world: WorldName,
        password: Option<&str>,
        plan: Plan,
    ) -> Result<Self> {
        let loader = ViewLoader::new(ViewConfig::default().max_memory_bytes(MEMORY_BYTES));
        let client = Client::join(server, world, password, loader).await?;
        if let (None, Some(quota), Some(every)) = (password, client.quota, plan.edit_every) {
            ensure!(
                every * u32::from(quota.amount) >= Duration::from_secs(quota.seconds.into()),
                "a user may draw {} pixels in {} s: add viewers, or set CHUNKWIRE_ADMIN_PASSWORD",
                quota.amount,
                quota.seconds,
            );
        }
        let (min, max) = (plan.area.min(), plan.area.max());
        let middle =
            PixelPos::new(fastrand::i32(min.x()..=max.x()), fastrand::i32(min.y()..=max.y()))?;
        let mut viewer = Self {
            client,
            plan,
            middle,
            cursor: middle,
            zoom: 4.0,
            loading_since: None,
            unannounced: Vec::new(),
            view_times: Vec::new(),
            edit_times: Vec::new(),
        };
        viewer.look().await?;
        viewer.client.load_view().await?;
        Ok(viewer)
    }

    /// Acts from `start` to `end`, then waits for its last view and announcements.
    pub async fn run(mut self, start: Instant, end: Instant) -> Result<Self> {
        // A random phase spreads the viewers' actions evenly over time.
        let first = |every: Option<Duration>| {
            every.map_or(end, |every| start + every.mul_f64(fastrand::f64()))
        };
        let (mut edit_at, mut move_at) = (first(self.plan.edit_every), first(self.plan.move_every));
        let mut point_at = first(self.plan.points.then_some(POINT_EVERY));
        let mut timer = std::pin::pin!(sleep_until(edit_at.min(move_at).min(point_at).min(end)));
        let mut acting = true;
        while acting || !self.unannounced.is_empty() || self.loading_since.is_some() {
            tokio::select! {
                message = self.client.next() => {
                    let message = message?;
                    if let Some(packet) = self.client.handle(&message)? {
                        self.keep_time(packet);
                    }
                }
                () = &mut timer, if acting => {
                    let next = edit_at.min(move_at).min(point_at);
                    if next >= end {
                        acting = false;
                    } else if next == edit_at {
                        self.draw().await?;
                        edit_at += self.plan.edit_every.unwrap_or_default();
                    } else if next == move_at {
                        self.wander().await?;
                        move_at += self.plan.move_every.unwrap_or_default();
                    } else {
                        self.point(self.near(REACH)?).await?;
                        point_at = Instant::now() + POINT_EVERY;
                    }
                    timer.as_mut().reset(edit_at.min(move_at).min(point_at).min(end));
                }
            }
            self.client.flush().await?;
        }
        Ok(self)
    }

    fn keep_time(&mut self, packet: ServerPacket<'_>) {
        if let Some(since) = self.loading_since.take_if(|_| self.client.loader.is_complete()) {
            self.view_times.push(since.elapsed());
        }
        if let ServerPacket::WorldUpdate(update) = packet
            && !self.unannounced.is_empty()
        {
            for pixel in update.pixels.iter().filter(|pixel| pixel.player == self.client.id) {
                if let Some(index) = self.unannounced.iter().position(|edit| edit.0 == pixel) {
                    self.edit_times.push(self.unannounced.remove(index).1.elapsed());
                }
            }
        }
    }

    /// A random pixel of the area, at most `reach` from the middle of the view.
    fn near(&self, reach: i32) -> Result<PixelPos> {
        let (min, max) = (self.plan.area.min(), self.plan.area.max());
        let pick = |middle: i32, min: i32, max: i32| {
            fastrand::i32(min.max(middle - reach)..=max.min(middle + reach))
        };
        let (x, y) = (self.middle.x(), self.middle.y());
        Ok(PixelPos::new(pick(x, min.x(), max.x()), pick(y, min.y(), max.y()))?)
    }

    async fn point(&mut self, pos: PixelPos) -> Result<()> {
        self.cursor = pos;
        let cursor = Cursor { x: pos.x() * 16, y: pos.y() * 16, color: Rgb::WHITE, tool: 0 };
        self.client.queue(ClientPacket::Move(cursor)).await
    }

    async fn draw(&mut self) -> Result<()> {
        let pos = self.near(REACH)?;
        self.point(pos).await?;
        let mut color = Rgb([fastrand::u8(..), fastrand::u8(..), fastrand::u8(..)]);
        // A pixel that changes nothing would not be announced.
        if self.client.loader.pixel(pos) == Some(color) {
            color.0[0] ^= 1;
        }
        self.unannounced.push((PixelUpdate { player: self.client.id, pos, color }, Instant::now()));
        self.client.queue(ClientPacket::Edit(Edit::SetPixel(pos, color))).await
    }

    async fn wander(&mut self) -> Result<()> {
        if self.zoom < 1.0 || fastrand::u8(..3) == 0 {
            self.zoom = ZOOMS[fastrand::usize(..ZOOMS.len())];
        } else {
            self.middle = self.near((SCREEN[1] / self.zoom) as i32)?;
        }
        self.look().await?;
        if !self.client.loader.is_complete() {
            self.loading_since.get_or_insert_with(Instant::now);
        } else if let Some(since) = self.loading_since.take() {
            self.view_times.push(since.elapsed());
        }
        Ok(())
    }

    async fn look(&mut self) -> Result<()> {
        let (x, y) = (self.middle.x(), self.middle.y());
        let [width, height] = SCREEN.map(|length| (length / self.zoom) as u32);
        let screen = PixelRect::clipped(x - width as i32 / 2, y - height as i32 / 2, width, height);
        let view = screen.and_then(|screen| screen.intersection(self.plan.area));
        self.client.loader.set_view(view.expect("the middle lies in the area"), self.zoom)?;
        self.point(self.middle).await
    }

    /// The chunks that the server must keep up to date.
    fn live_chunks(&self) -> impl Iterator<Item = &Chunk> {
        let here = self.cursor.chunk().region();
        self.client.loader.chunks().filter(move |chunk| {
            let there = chunk.pos().region();
            let distance = here.x().abs_diff(there.x()).max(here.y().abs_diff(there.y()));
            !self.plan.is_nearby || distance <= LIVE_REGIONS
        })
    }

    /// Reads on until every live chunk equals that of `truth`.
    pub async fn verify(mut self, truth: Arc<ViewLoader>, patience: Duration) -> Result<Self> {
        let deadline = Instant::now() + patience;
        loop {
            while Instant::now() < deadline
                && let Ok(message) = timeout(QUIET, self.client.next()).await
            {
                self.client.handle(&message?)?;
            }
            let differing = self.live_chunks().find(|held| truth.chunk(held.pos()) != Some(held));
            let Some(pos) = differing.map(|chunk| chunk.pos()) else { return Ok(self) };
            let id = self.client.id;
            ensure!(
                Instant::now() < deadline,
                "player {id} differs from the server in chunk {pos}"
            );
        }
    }

    pub fn chunks_held(&self) -> usize {
        self.live_chunks().count()
    }

    pub fn bytes_received(&self) -> u64 {
        self.client.bytes_received
    }
}

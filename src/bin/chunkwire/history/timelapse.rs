//! `chunkwire timelapse`.

use std::io::BufWriter;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use chunkwire::history::{Selection, Timeline};
use chunkwire::{PixelRect, RegionStore};
use clap::builder::{PathBufValueParser, TypedValueParser};

use super::WorldArgs;
use crate::console::Progress;
use crate::data;
use crate::output::Output;
use crate::picture;

/// A frame is held in memory. This many take 192 MiB.
const MAX_PIXELS: u64 = 1 << 26;
const FRAMES_A_SECOND: u16 = 10;
const MILLISECOND: Duration = Duration::from_millis(1);

#[derive(clap::Args)]
pub struct Timelapse {
    #[command(flatten)]
    world: WorldArgs,
    /// The animation to write. It appears, or replaces a file, only once it is complete
    #[arg(value_name = "OUT.png", value_parser = PathBufValueParser::new().try_map(picture::check_name))]
    file: PathBuf,
    /// The top left pixel, the width and the height
    #[arg(long, value_name = "X,Y,W,H", allow_hyphen_values = true)]
    pixels: PixelRect,
    /// How many frames, evenly spaced in time. Ten are shown in a second
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    frames: u32,
    /// The time of the first frame [default: just before the oldest edit]
    #[arg(long, value_name = "T", value_parser = super::time)]
    since: Option<SystemTime>,
    /// The time of the last frame [default: that of the newest edit]
    #[arg(long, value_name = "T", value_parser = super::time)]
    until: Option<SystemTime>,
}

impl Timelapse {
    pub fn run(&self) -> Result<()> {
        let pixels = self.pixels.area();
        ensure!(
            pixels <= MAX_PIXELS,
            "a frame of {pixels} pixels is too large: the limit is {MAX_PIXELS}"
        );
        super::check_order(self.since, self.until)?;
        self.world.read(|timeline| self.write(timeline, &self.times(timeline)?))
    }

    /// That of each frame.
    fn times(&self, timeline: &Timeline<'_>) -> Result<Vec<SystemTime>> {
        let (since, until) = match (self.since, self.until) {
            (Some(since), Some(until)) => (since, until),
            (since, until) => {
                let summary = timeline.summary()?;
                let (oldest, newest) =
                    summary.span.unwrap_or((SystemTime::now(), SystemTime::now()));
                let first =
                    since.unwrap_or(oldest.max(summary.since.unwrap_or(oldest)) - MILLISECOND);
                let last = until.unwrap_or(newest.max(first));
                (first.min(last), last)
            }
        };
        let (span, steps) = (until.duration_since(since)?, (self.frames - 1).max(1));
        Ok((0..self.frames).rev().map(|left| until - span * left / steps).collect())
    }

    /// Starts from the first frame's picture, and plays the edits forwards.
    fn write(&self, timeline: &Timeline<'_>, times: &[SystemTime]) -> Result<()> {
        let (area, progress) = (self.pixels, Progress::new("writing", self.frames.into()));
        let mut frame = read(&timeline.at(times[0])?, area)?;
        let cannot_write = || format!("cannot write {}", self.file.display());
        let output = Output::create(&self.file).with_context(cannot_write)?;
        let mut encoder =
            picture::encoder(BufWriter::new(output.file()), area.width(), area.height());
        encoder.set_animated(self.frames, 0)?;
        encoder.set_frame_delay(1, FRAMES_A_SECOND)?;
        let mut png = encoder.write_header().with_context(cannot_write)?;

        let tick = Duration::from_nanos(1);
        let selection = Selection::default()
            .area(area)
            .since(times[0] + tick)
            .until(times[times.len() - 1] + tick);
        let mut edits = timeline.entries(&selection).peekable();
        for &time in times {
            while let Some(edit) =
                edits.next_if(|edit| edit.as_ref().map_or(true, |it| it.time <= time))
            {
                let edit = edit?;
                let [x, y] = [edit.pos.x() - area.min().x(), edit.pos.y() - area.min().y()];
                frame[y as usize * area.width() as usize + x as usize] = edit.color.0;
            }
            png.write_image_data(frame.as_flattened()).with_context(cannot_write)?;
            progress.advance(1);
        }
        png.finish().with_context(cannot_write)?;
        output.publish().with_context(cannot_write)
    }
}

fn read(store: &dyn RegionStore, area: PixelRect) -> Result<Vec<[u8; 3]>> {
    let mut frame = vec![store.background().0; area.area() as usize];
    for batch in data::batches(area.chunks().regions()) {
        for loaded in store.load_regions(&batch) {
            let Some(region) = loaded? else { continue };
            for chunk in (0..=u8::MAX).map(|index| region.chunk(index).decode()) {
                for (from, to) in picture::shared_lines(chunk.pos().x(), chunk.pos().y(), area) {
                    frame[to].copy_from_slice(&chunk.pixels().as_chunks().0[from]);
                }
            }
        }
    }
    Ok(frame)
}

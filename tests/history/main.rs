//! History, through the library's public interface and on real files.

#![cfg(feature = "history")]

#[path = "../support/data.rs"]
#[allow(dead_code, reason = "shared with other tests")]
mod data;
mod fixture;
mod live;
mod model;
mod recording;
mod times;

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant, SystemTime};

use chunkwire::batcher::{BatcherConfig, Protection};
use chunkwire::history::{Entry, Selection};
use chunkwire::{Batcher, Edit, PixelPos, RegionStore, Rgb, ViewerId};

const RED: Rgb = Rgb([255, 0, 0]);
const BLUE: Rgb = Rgb([0, 0, 255]);

/// Waits for a future, but not for ever.
#[track_caller]
fn block_on<T>(future: impl Future<Output = T>) -> T {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let (mut future, waker) = (pin!(future), Waker::from(Arc::new(Unpark(thread::current()))));
    let deadline = Instant::now() + Duration::from_secs(300);
    loop {
        if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return value;
        }
        thread::park_timeout(deadline.saturating_duration_since(Instant::now()));
        assert!(Instant::now() < deadline, "no answer came");
    }
}

fn at(x: i32, y: i32) -> PixelPos {
    PixelPos::new(x, y).unwrap()
}

fn time(millis: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(millis)
}

fn color(store: &dyn RegionStore, pos: PixelPos) -> Rgb {
    let region = store.region(pos.chunk().region()).unwrap();
    region.chunk(pos.chunk().index()).decode().pixel(pos.index())
}

fn entries(store: &dyn RegionStore, selection: &Selection) -> Vec<Entry> {
    store.history().unwrap().timeline().unwrap().entries(selection).map(Result::unwrap).collect()
}

/// Makes edits, each at its time, as one save of a Batcher that has been told nothing of history.
fn draw(store: &dyn RegionStore, edits: &[(SystemTime, &str, Edit<'_>)]) {
    let (config, now) = (BatcherConfig::default(), Instant::now());
    let mut batcher = Batcher::new("main".parse().unwrap(), store.background(), config);
    let work = |batcher: &mut Batcher| {
        while let Some(job) = batcher.poll_job() {
            batcher.handle_completion(job.run(store), now);
        }
    };
    for &(time, author, edit) in edits {
        batcher.set_clock(now, time);
        batcher
            .handle_edit_by(ViewerId(1), Some(&author.into()), edit, Protection::Override, now)
            .unwrap();
        work(&mut batcher);
    }
    batcher.flush();
    work(&mut batcher);
    assert!(batcher.is_saved());
}

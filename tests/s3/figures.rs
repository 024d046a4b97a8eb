//! Measures the table in docs/scaling.md: `.ci/s3 figures`. No time is asserted.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

use chunkwire::store::{RegionUpdate, Worlds};
use chunkwire::{Region, RegionPos, RegionRect, Rgb, pattern};

use crate::site::Site;

const ROUNDS: usize = 7;
static REQUESTS: AtomicUsize = AtomicUsize::new(0);

/// The service behind a relay that counts each request, and holds it back for `delay`.
fn relayed(delay: Duration) -> Site {
    let service = Site::new().vars[0].1.replace("http://", "");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let site = Site::at(&format!("http://{}", listener.local_addr().unwrap()));
    spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut server = TcpStream::connect(&service).unwrap();
            [&client, &server].iter().for_each(|stream| stream.set_nodelay(true).unwrap());
            let (mut from, mut to) = (server.try_clone().unwrap(), client.try_clone().unwrap());
            spawn(move || (io::copy(&mut from, &mut to).ok(), to.shutdown(Shutdown::Both)));
            spawn(move || {
                let mut buffer = vec![0; 1 << 16];
                while let Ok(length @ 1..) = client.read(&mut buffer) {
                    let starts = |method: &&str| buffer.starts_with(method.as_bytes());
                    if ["GET /", "PUT /", "HEAD /", "POST /", "DELETE /"].iter().any(starts) {
                        REQUESTS.fetch_add(1, Ordering::SeqCst);
                        sleep(delay);
                    }
                    server.write_all(&buffer[..length])?;
                }
                server.shutdown(Shutdown::Both)
            });
        }
    });
    site
}

fn square(side: u32) -> Vec<RegionPos> {
    RegionRect::new(-(side as i32) / 2, -(side as i32) / 2, side, side).unwrap().iter().collect()
}

fn art(pos: RegionPos) -> RegionUpdate {
    let mut region = Region::new(pos, Rgb::WHITE);
    (0..=u8::MAX).for_each(|index| region.set_chunk(&pattern::art(pos.chunk(index), 0)));
    region.into()
}

fn measure(title: &str, worlds: &Worlds, content: &[RegionUpdate]) {
    let open = || worlds.writer("main".parse().unwrap(), Rgb::WHITE).unwrap();
    open().save(content).unwrap();
    let mut rows = Vec::<(&str, Vec<(Duration, usize)>)>::new();
    let mut time = |name, work: &mut dyn FnMut()| {
        // The garbage collector looks around just after opening.
        sleep(Duration::from_millis(500));
        let (start, before) = (Instant::now(), REQUESTS.load(Ordering::SeqCst));
        work();
        let sample = (start.elapsed(), REQUESTS.load(Ordering::SeqCst) - before);
        match rows.iter_mut().find(|row| row.0 == name) {
            Some(row) => row.1.push(sample),
            None => rows.push((name, vec![sample])),
        }
    };
    for _ in 0..ROUNDS {
        let mut store = None;
        time("open", &mut || store = Some(open()));
        let regions = store.take().unwrap();
        time("16 cold regions", &mut || {
            assert!(regions.load_regions(&square(4)).iter().all(|one| matches!(one, Ok(Some(_)))));
        });
        drop(regions);
        let tiles = open();
        time("1,024 cold tiles", &mut || {
            assert!(tiles.load_tiles(&square(32)).iter().all(|one| matches!(one, Ok(Some(_)))));
        });
    }
    let store = open();
    for _ in 0..ROUNDS {
        for (name, regions) in [("save 1 region", 1), ("save 64 regions", 64)] {
            let edit = |update: &RegionUpdate| {
                let mut region = update.region.clone();
                region.set_chunk(&pattern::art(region.pos().chunk(0), fastrand::u64(..)));
                RegionUpdate::new(region, [0].into_iter().collect())
            };
            let updates: Vec<_> = content[..regions].iter().map(edit).collect();
            time(name, &mut || store.save(&updates).unwrap());
            if regions == 64 {
                let pack = |update: &RegionUpdate| update.region.to_record().len();
                time("packing those 64", &mut || {
                    assert_ne!(updates.iter().map(pack).sum::<usize>(), 0)
                });
            }
        }
    }
    for (name, mut samples) in rows {
        samples.sort();
        let ((least, _), (median, requests)) = (samples[0], samples[ROUNDS / 2]);
        println!(
            "{title:12} {name:18} median {median:9.1?}  least {least:9.1?}  {requests} requests"
        );
    }
}

#[test]
#[ignore = "needs an S3 service, and takes minutes"]
fn beside_a_disk() {
    let content: Vec<_> = square(32).into_iter().map(art).collect();
    let (near, far) = (relayed(Duration::ZERO), relayed(Duration::from_millis(30)));
    measure("MmapStore", &Worlds::open(near.path("disk")).unwrap(), &content);
    measure("S3", &near.worlds(), &content);
    measure("S3 + 30 ms", &far.worlds(), &content);

    let _idle = near.worlds().writer("main".parse().unwrap(), Rgb::WHITE).unwrap();
    sleep(Duration::from_secs(5));
    let before = REQUESTS.load(Ordering::SeqCst);
    sleep(Duration::from_secs(60));
    println!("an idle minute: {} requests", REQUESTS.load(Ordering::SeqCst) - before);
}

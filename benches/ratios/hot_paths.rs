//! Criterion's view of the two hottest paths, for comparing one commit with another.

#[path = "../../src/canvas/kernel/mod.rs"]
#[allow(dead_code, reason = "only the fallback is private")]
mod kernel;
#[allow(dead_code, reason = "shared with the ratios")]
mod served;
#[allow(dead_code, reason = "shared with the ratios")]
mod worlds;

use std::hint::black_box;
use std::time::Duration;

use criterion::{Criterion, Throughput};
use served::{Served, VIEW_CHUNKS, requests};
use worlds::World;

fn encode(criterion: &mut Criterion, world: &World) {
    let (mut group, mut buffer) =
        (criterion.benchmark_group(format!("encode {}", world.name)), Vec::new());
    group.throughput(Throughput::Elements(world.chunks.len() as u64));
    group.bench_function("scalar", |bencher| {
        bencher.iter(|| {
            for chunk in &world.chunks {
                buffer.clear();
                kernel::scalar::encode(chunk.pixels(), black_box(&mut buffer));
            }
        });
    });
    group.bench_function("vector", |bencher| {
        bencher
            .iter(|| world.chunks.iter().for_each(|chunk| _ = black_box(chunk.encode(&mut buffer))))
    });
}

fn warm_view(criterion: &mut Criterion, world: &World) {
    let (mut group, mut served) =
        (criterion.benchmark_group(format!("warm view {}", world.name)), Served::new(world));
    group.throughput(Throughput::Elements(VIEW_CHUNKS as u64));
    let views: Vec<_> = (0..4).map(requests).collect();
    let (reply, mut target) = (served.reply(&views[0]), vec![1; 4 << 20]);
    let mut views = views.iter().cycle();
    group.bench_function("batcher", |bencher| {
        bencher.iter(|| served.answer(views.next().unwrap(), drop))
    });
    group.bench_function("memcpy", |bencher| {
        bencher.iter(|| black_box(&mut target)[..reply.len()].copy_from_slice(black_box(&reply)));
    });
}

fn main() {
    let times = Criterion::default()
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2));
    let mut criterion = times.sample_size(30).configure_from_args();
    for world in worlds::all() {
        encode(&mut criterion, &world);
        warm_view(&mut criterion, &world);
    }
    criterion.final_summary();
}

//! The store on SlateDB, over an object store in memory.

mod clocks;
mod damage;
mod fencing;
mod fixture;
mod gaps;
#[cfg(feature = "history")]
mod history;
mod map;
mod metadata;
mod outages;
mod readers;
mod removal;
mod service;
mod worlds;

use std::sync::Arc;
use std::time::{Duration, Instant};

use service::Service;
use slatedb::VersionedManifest;

use super::access::Access;
use super::{Bucket, S3Store, runtime};
use crate::canvas::{Chunk, Region, Rgb, WorldName};
use crate::geometry::RegionPos;
use crate::store::{Metadata, RegionStore, StoreError, StoreErrorKind, Worlds, contract};

/// Longer than a busy machine ever needs.
const PATIENT: Duration = Duration::from_secs(60);

fn bucket(service: &Arc<Service>, timeout: Duration) -> Bucket {
    Bucket::on(service.clone(), "bucket", "live".into(), timeout).unwrap()
}

fn worlds(service: &Arc<Service>) -> Worlds {
    Worlds::in_bucket(bucket(service, PATIENT))
}

fn main() -> WorldName {
    "main".parse().unwrap()
}

fn writer(service: &Arc<Service>) -> S3Store {
    bucket(service, PATIENT).writer(main(), Rgb::WHITE).unwrap()
}

fn at(x: i32) -> RegionPos {
    RegionPos::new(x, 0).unwrap()
}

/// Gives the first chunk of region `x` a grey.
fn paint(store: &dyn RegionStore, x: i32, grey: u8) -> Result<(), StoreError> {
    let mut region = Region::new(at(x), Rgb::WHITE);
    region.set_chunk(&Chunk::filled(at(x).chunk(0), Rgb([grey; 3])));
    store.save(&[region.into()])
}

/// What [`paint`] left, which the pixels and the tile must agree on. Blank is 255.
fn grey(store: &dyn RegionStore, x: i32) -> u8 {
    let color = store.region(at(x)).unwrap().chunk(0).decode().pixel(0);
    assert_eq!(store.tile(at(x)).unwrap().get(0), color);
    color.0[0]
}

fn locked(pass: &'static str) -> Metadata {
    let mut metadata = Metadata::default();
    metadata.set("pass", pass).unwrap();
    metadata
}

/// The manifest with this id, or the latest, as the service has it.
fn manifest(store: &S3Store, id: Option<u64>) -> VersionedManifest {
    let admin = match &store.access {
        Access::Write(writer) => writer.database.admin(),
        Access::Read(snapshot) => snapshot.database.admin(),
    };
    runtime::run(async move { Ok(admin.read_manifest(id).await) }).unwrap().unwrap().unwrap()
}

fn kind<T>(result: Result<T, StoreError>) -> Option<StoreErrorKind> {
    result.err().map(|error| error.kind())
}

fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENT;
    while !holds() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn the_contract_is_kept() {
    let bucket = bucket(&Arc::default(), PATIENT);
    contract::check(|name, background| bucket.writer(name, background).unwrap());
}

#[tokio::test]
async fn a_store_is_opened_used_and_dropped_inside_a_runtime() {
    let service = Arc::default();
    paint(&writer(&service), 0, 1).unwrap();
    assert_eq!(grey(&*worlds(&service).reader(main()).unwrap(), 0), 1);
}

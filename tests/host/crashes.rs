//! `kill -9` under edits.

use std::time::{Duration, Instant};

use chunkwire::codec::ServerPacket;
use chunkwire::{ChunkRect, Edit, PixelPos, Rgb};

use crate::at;
use crate::support::client::{Client, chunks_in, decode};
use crate::support::data;
use crate::support::server::Server;

/// The rounds mostly wait, so this many servers share them.
const SERVERS: u64 = 10;

/// Even pixels all fall in one region, which is thus never idle. Odd ones go round three others.
fn pixel(number: u32) -> (PixelPos, Rgb) {
    let region = if number.is_multiple_of(2) { 0 } else { 1 + number / 2 % 3 };
    let place = number / 2 % 65_536;
    let [red, green, blue, _] = number.to_le_bytes();
    (
        at(16 * region as i32, 0).region().chunk((place >> 8) as u8).pixel(place as u8),
        Rgb([red, green, blue]),
    )
}

fn assert_recovered(client: &mut Client, due: &[u32]) {
    let area = ChunkRect::new(0, 0, 64, 16).unwrap();
    // Tiles come first, so that they are read from the store and not made from the pixels.
    let tiles = client.fetch_tiles(area.regions()).items;
    let chunks = client.fetch(&area.iter().collect::<Vec<_>>()).items;
    for (pos, color) in due.iter().map(|&number| pixel(number)) {
        assert_eq!(
            chunks_in(&chunks[&pos.chunk()])[0].decode().pixel(pos.index()),
            color,
            "pixel {pos} was lost"
        );
    }
    for (pos, packet) in chunks {
        let average = chunks_in(&packet)[0].decode().average();
        assert_eq!(
            tiles[&pos.region()][3 * usize::from(pos.index())..][..3],
            average.0,
            "the tile of {pos} is stale"
        );
    }
}

fn run_rounds(seed: u64) {
    let (data, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(seed));
    let (mut due, mut number) = (Vec::new(), 0);
    for _ in 0..data::runs(100 / SERVERS) {
        let mut server = Server::start(data.path());
        let mut admin = Client::admin(server.port, "main");
        assert_recovered(&mut admin, &due);
        let (end, mut announced) =
            (Instant::now() + Duration::from_millis(rng.u64(1200..1500)), Vec::new());
        while Instant::now() < end {
            let numbers = number..number + 4;
            numbers
                .clone()
                .map(pixel)
                .for_each(|(pos, color)| admin.edit(Edit::SetPixel(pos, color)));
            number = numbers.end;
            let mut left = numbers.len();
            admin.wait_for(|message| {
                if let ServerPacket::WorldUpdate(update) = decode(message) {
                    left -= update.pixels.len();
                }
                left == 0
            });
            announced.extend(numbers.map(|number| (number, Instant::now())));
        }
        let killed = Instant::now();
        server.child.kill().unwrap();
        due.extend(
            announced
                .iter()
                .filter(|(_, at)| killed - *at >= Duration::from_secs(1))
                .map(|&(number, _)| number),
        );
    }
    assert!(!due.is_empty());
    assert_recovered(&mut Client::join(Server::start(data.path()).port, "main"), &due);
}

#[test]
fn a_hundred_kills_lose_no_edit_older_than_a_second_and_leave_no_tile_stale_after_a_crash() {
    let _alone = crate::crowds::MACHINE.lock();
    std::thread::scope(|scope| {
        (0..SERVERS).for_each(|seed| _ = scope.spawn(move || run_rounds(seed)))
    });
}

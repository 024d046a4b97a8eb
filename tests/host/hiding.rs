//! `--hide`, as a client sees it.

use chunkwire::codec::{ClientPacket, ServerPacket};
use chunkwire::{Chunk, ChunkPos, Edit, PixelPos, RegionRect, Rgb};

use crate::support::client::{Client, chunks_in, decode};
use crate::support::server::Server;
use crate::{RED, at, fill, noise, view};

fn is_hidden(pos: PixelPos) -> bool {
    (-21..29).contains(&pos.x()) && (5..45).contains(&pos.y()) || (pos.x(), pos.y()) == (-60, -60)
}

fn veiled(mut chunk: Chunk) -> Chunk {
    let pos = chunk.pos();
    (0..=255)
        .filter(|&index| is_hidden(pos.pixel(index)))
        .for_each(|index| chunk.set_pixel(index, Rgb::WHITE));
    chunk
}

/// A 0x01 may tell of cursors alone.
fn announces_pixels(message: &[u8]) -> bool {
    matches!(decode(message), ServerPacket::WorldUpdate(update) if !update.pixels.is_empty())
}

fn start() -> (Server, tempfile::TempDir) {
    let data = tempfile::tempdir().unwrap();
    fill(data.path(), "any", 2);
    (
        Server::spawn(Server::command(data.path()).args([
            "--hide",
            "-21,5,50,40",
            "--hide",
            "-60,-60,1,1",
        ])),
        data,
    )
}

#[test]
fn hidden_pixels_are_background_in_chunks_and_tiles_until_a_login() {
    let (server, _data) = start();
    let (mut user, view) = (Client::join(server.port, "any"), view(10));
    let tiles = user.fetch_tiles(RegionRect::new(-1, -1, 2, 2).unwrap()).items;
    view.iter().for_each(|&pos| user.send(ClientPacket::ChunkRequest(pos)));
    for answers in [user.take(&view), user.fetch(&view)] {
        for (pos, packet) in answers.items {
            assert_eq!(chunks_in(&packet)[0].decode(), veiled(noise(pos)));
            assert_eq!(
                tiles[&pos.region()][3 * usize::from(pos.index())..][..3],
                veiled(noise(pos)).average().0
            );
        }
    }
    user.log_in();
    let covered: Vec<ChunkPos> =
        view.into_iter().filter(|&pos| veiled(noise(pos)) != noise(pos)).collect();
    assert_eq!(covered.len(), 13);
    assert!(
        user.take(&covered)
            .items
            .iter()
            .all(|(pos, packet)| chunks_in(packet)[0].decode() == noise(*pos))
    );
    let message = user.wait_for(|message| message[0] == 0x0C);
    let ServerPacket::LodTiles(tiles) = decode(&message) else { unreachable!() };
    assert!(tiles.iter().all(|tile| tile.colors[..3] == noise(tile.pos.chunk(0)).average().0));
}

#[test]
fn edits_inside_neither_leak_nor_land_and_one_beside_is_confirmed() {
    let (server, _data) = start();
    let (mut user, mut admin) =
        (Client::join(server.port, "any"), Client::admin(server.port, "any"));
    let [inside, other_inside, beside] =
        [(3, 5), (4, 5), (3, 4)].map(|(x, y)| PixelPos::new(x, y).unwrap());
    admin.edit(Edit::Erase(at(1, 2), RED));
    admin.edit(Edit::SetPixel(other_inside, RED));
    admin.wait_for(announces_pixels);
    // The quota starts empty.
    std::thread::sleep(std::time::Duration::from_millis(300));
    user.edit(Edit::SetPixel(inside, RED));
    user.edit(Edit::SetPixel(beside, RED));
    let confirmation = user.wait_for(|message| {
        chunks_in(message)
            .iter()
            .for_each(|chunk| assert_eq!(chunk.decode(), veiled(chunk.decode())));
        announces_pixels(message)
    });
    let ServerPacket::WorldUpdate(update) = decode(&confirmation) else { unreachable!() };
    assert!(update.pixels.iter().map(|pixel| pixel.pos).eq([beside]));
    assert_eq!(admin.chunk(at(0, 0)).pixel(inside.index()), noise(at(0, 0)).pixel(inside.index()));
}

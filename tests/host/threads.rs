//! What hosts move between threads or share. Losing one of these bounds would break their builds.

use chunkwire::batcher::{Completion, Event, Job};
use chunkwire::hub::{Closed, Connection, Hub, WorldHandle};
use chunkwire::session::{Room, Session};
use chunkwire::store::{MmapStore, StoreError, Worlds};
use chunkwire::view::ViewLoader;
use chunkwire::worker::Workers;
use chunkwire::{Batcher, Region};

const fn moves<T: Send>() {}
const fn is_shared<T: Send + Sync>() {}

const _: () = {
    moves::<(Batcher, Room, Session, ViewLoader)>();
    is_shared::<(Hub, Connection, WorldHandle, Workers, Worlds, MmapStore, Region)>();
    is_shared::<(Job, Completion, Event, Closed, StoreError)>();
    #[cfg(feature = "voxel")]
    moves::<(chunkwire::voxel::Sender, chunkwire::voxel::Job, chunkwire::voxel::Completion)>();
};

#[expect(dead_code, reason = "it only has to compile")]
fn futures(connection: &Connection) -> impl Send {
    (
        connection.handle_binary(&[]),
        connection.handle_text(""),
        connection.outgoing(),
        connection.closed(),
    )
}

#[expect(dead_code, reason = "it only has to compile")]
fn host_futures(hub: &Hub, world: &WorldHandle) -> impl Send {
    (
        hub.hold(world.world()),
        world.read(chunkwire::PixelRect::WORLD, None),
        world.edit("", []),
        world.flush(),
        world.metadata(),
        world.clone().close(),
    )
}

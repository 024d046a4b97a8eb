//! Changes to a world's settings: who may make one, and how it is saved.

use chunkwire::hub::{LiveRoom, WorldError};
use chunkwire::session::Room;
use chunkwire::store::Metadata;
use chunkwire::{Bytes, ViewerId};

use super::WorldSettings;
use super::command::report;
use super::world::{Health, ModeratedWorld};

/// Where settings that made no sense are put aside.
const DAMAGED: &str = "moderation.damaged";

/// The settings, for a player to change and then [`save`].
pub(super) fn begin(room: &mut Room, viewer: ViewerId) -> Result<&mut WorldSettings, String> {
    let world = ModeratedWorld::of(room);
    if world.health != Health::Sound {
        let unread = "This world's settings cannot be read, so they cannot be changed.";
        return Err(world.fault().unwrap_or(unread).into());
    }
    let player = room.player(viewer).ok_or("You have left.")?;
    ModeratedWorld::check_founder(room, player)
        .map_err(|cause| format!("Nothing was changed: {cause}."))?;
    Ok(&mut ModeratedWorld::of_mut(room).settings)
}

/// Saves the settings, and tells the player `done` once they are durable.
pub(super) fn save(room: &mut LiveRoom<'_>, viewer: ViewerId, done: String) {
    let value = ModeratedWorld::of(room).settings.to_bytes();
    // Even empty metadata would make a world that does not exist.
    if value.is_none() && room.is_new() && !ModeratedWorld::of(room).has_saved {
        return room.tell(viewer, &done);
    }
    let saved = room.handle().set_metadata(WorldSettings::NAME, value);
    confirm(room, viewer, saved, done);
}

fn confirm(
    room: &mut LiveRoom<'_>,
    viewer: ViewerId,
    saved: impl Future<Output = Result<(), WorldError>> + Send + 'static,
    done: String,
) {
    ModeratedWorld::of_mut(room).has_saved = true;
    let handle = room.handle();
    room.spawn_for(viewer, async move {
        let saved = saved.await.inspect_err(|error| {
            log::error!("world {}: its settings could not be saved: {error}", handle.world());
        });
        _ = handle.with_room(|room| {
            ModeratedWorld::note_existence(room);
            // The cause may name the server's files, which are no business of a world's moderator.
            let failure = "The change could not be saved, so it may last only while this world \
                           is open. The server's log says why.";
            let outcome = saved.map(|()| room.tell(viewer, &done)).map_err(|_| failure.into());
            report(room, viewer, outcome);
        });
    });
}

/// Ends the lock of a world that lacks its settings, at an admin's word.
pub(super) fn unlock(room: &mut LiveRoom<'_>, viewer: ViewerId) {
    let handle = room.handle();
    room.spawn_for(viewer, async move {
        let read = handle.metadata().await;
        _ = handle.with_room(|room| match (ModeratedWorld::of(room).health, read) {
            (Health::Sound, _) => room.tell(viewer, "This world's settings are in force again."),
            (_, Err(error)) => {
                ModeratedWorld::of_mut(room).health = Health::Unread { is_unlocked: true };
                let words = "Those who join may draw until this world closes. Its settings still \
                             cannot be read";
                room.tell(viewer, &format!("{words}: {error}"));
            }
            (_, Ok(metadata)) => {
                ModeratedWorld::load(room, &metadata);
                match ModeratedWorld::of(room).health {
                    Health::Sound => {
                        room.tell(viewer, "The settings could be read now, and apply.")
                    }
                    _ => start_afresh(room, viewer, &metadata),
                }
            }
        });
    });
}

fn start_afresh(room: &mut LiveRoom<'_>, viewer: ViewerId, metadata: &Metadata) {
    ModeratedWorld::of_mut(room).health = Health::Sound;
    let (handle, old) = (room.handle(), metadata.get(WorldSettings::NAME));
    if let Some(old) = old {
        drop(handle.set_metadata(DAMAGED, Some(Bytes::copy_from_slice(old))));
    }
    let writes = [WorldSettings::NAME, Metadata::LOST].map(|name| handle.set_metadata(name, None));
    let [settings, mark] = writes;
    let done = "This world is unlocked for those who join, with default settings and no bans.";
    confirm(room, viewer, async { settings.await.and(mark.await) }, done.into());
}

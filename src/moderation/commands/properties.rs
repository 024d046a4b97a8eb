//! `/restrict`, `/setworldpass`, `/getprop`, `/setprop` and `/resetprop`.

use std::sync::Arc;

use chunkwire::ViewerId;
use chunkwire::codec::Rank;
use chunkwire::hub::LiveRoom;

use super::super::command::{Call, CommandResult, first_word, report};
use super::super::passwords::Hash;
use super::super::world::{Health, ModeratedWorld};
use super::super::{WorldSettings, changes};

/// A user's line has 128 characters, and `/pass ` takes 6.
const LONGEST_PASSWORD: usize = 122;

pub(super) fn restrict(room: &mut LiveRoom<'_>, call: &Call<'_>) -> CommandResult {
    let value = call.args.to_lowercase().parse::<bool>().map_err(|_| call.usage())?;
    if !value && call.rank == Rank::Admin && ModeratedWorld::of(room).health != Health::Sound {
        changes::unlock(room, call.viewer);
        return Ok(());
    }
    set(room, call.viewer, "restricted", Some(call.args))
}

pub(super) fn setworldpass(room: &mut LiveRoom<'_>, call: &Call<'_>) -> CommandResult {
    match call.args {
        "" => Err(call.usage()),
        "remove" => set(room, call.viewer, "pass", None),
        password => set_password(room, call, "pass", password, demote_users),
    }
}

fn demote_users(room: &mut LiveRoom<'_>) {
    let users = room.players().filter(|&viewer| room.rank(viewer) == Some(Rank::User));
    for viewer in users.collect::<Vec<_>>() {
        room.set_rank(viewer, Rank::None);
        room.tell(viewer, "This world has a new password. Give it with /pass PASSWORD to draw.");
    }
}

pub(super) fn getprop(room: &mut LiveRoom<'_>, call: &Call<'_>) -> CommandResult {
    let ([name], world) = (call.words()?, ModeratedWorld::of(room));
    let property = property(name)?;
    if world.health != Health::Sound {
        return Err(world.fault().unwrap_or("This world's settings cannot be read.").into());
    }
    let answer = describe(&world.settings, property);
    room.tell(call.viewer, &answer);
    Ok(())
}

pub(super) fn setprop(room: &mut LiveRoom<'_>, call: &Call<'_>) -> CommandResult {
    let (name, value) = first_word(call.args);
    if value.is_empty() {
        return Err(call.usage());
    }
    match property(name)? {
        property @ ("pass" | "modpass") => set_password(room, call, property, value, |_| ()),
        property => set(room, call.viewer, property, Some(value)),
    }
}

pub(super) fn resetprop(room: &mut LiveRoom<'_>, call: &Call<'_>) -> CommandResult {
    let [name] = call.words()?;
    set(room, call.viewer, property(name)?, None)
}

fn property(name: &str) -> Result<&'static str, String> {
    let all = WorldSettings::PROPERTIES;
    let found = all.iter().copied().find(|property| property.eq_ignore_ascii_case(name));
    found.ok_or_else(|| format!("There is no such property. There are {}.", all.join(", ")))
}

fn describe(settings: &WorldSettings, property: &str) -> String {
    let stored = settings.stored(property);
    let value = match (property, stored.as_deref()) {
        ("pass" | "modpass", Some(_)) => "(set, and not shown)",
        ("restricted", None) => "false",
        (_, value) => value.unwrap_or("(not set)"),
    };
    format!("{property}: {value}")
}

/// Takes a value as it is stored.
fn set(
    room: &mut LiveRoom<'_>,
    viewer: ViewerId,
    property: &str,
    value: Option<&str>,
) -> CommandResult {
    let settings = changes::begin(room, viewer)?;
    settings
        .set_stored(property, value)
        .map_err(|cause| format!("Nothing was changed: {cause}."))?;
    let done = format!("Saved. {}", describe(settings, property));
    ModeratedWorld::apply_quota(room);
    changes::save(room, viewer, done);
    Ok(())
}

fn set_password(
    room: &mut LiveRoom<'_>,
    call: &Call<'_>,
    property: &'static str,
    password: &str,
    then: fn(&mut LiveRoom<'_>),
) -> CommandResult {
    if password.chars().count() > LONGEST_PASSWORD {
        return Err(format!("A password has at most {LONGEST_PASSWORD} characters."));
    }
    changes::begin(room, call.viewer)?;
    let (server, handle) = (Arc::clone(&ModeratedWorld::of(room).server), room.handle());
    let (viewer, rank, password) = (call.viewer, call.rank, password.to_owned());
    room.spawn_for(viewer, async move {
        let hash = server.hashing.run(|| Hash::new(&password)).await;
        _ = handle.with_room(|room| {
            let outcome = hash.and_then(|hash| match room.rank(viewer) >= Some(rank) {
                true => set(room, viewer, property, Some(hash.as_str())).map(|()| then(room)),
                false => Err("Nothing was changed: you have lost your rank.".into()),
            });
            report(room, viewer, outcome);
        });
    });
    Ok(())
}

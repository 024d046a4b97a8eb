//! `/pass` and `/modlogin`.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use chunkwire::ViewerId;
use chunkwire::codec::{PasswordType, Rank};
use chunkwire::hub::LiveRoom;
use chunkwire::session::Room;
use subtle::ConstantTimeEq;

use super::super::command::{Call, CommandResult, report};
use super::super::limits::AddressSlot;
use super::super::passwords::Hash;
use super::super::world::ModeratedWorld;

/// A world's passwords, with the rank that each gives. The higher comes first.
type Keys = [(Option<Hash>, Rank); 2];

fn keys(room: &Room) -> Keys {
    let settings = &ModeratedWorld::of(room).settings;
    [(settings.modpass.clone(), Rank::Moderator), (settings.pass.clone(), Rank::User)]
}

fn begin(room: &Room, call: &Call<'_>) -> Result<(Option<IpAddr>, AddressSlot), String> {
    if call.args.is_empty() {
        return Err(call.usage());
    }
    let address = room.player(call.viewer).and_then(|player| player.visitor().address);
    Ok((address, ModeratedWorld::of(room).server.guesses.begin(address, Instant::now())?))
}

pub(super) fn modlogin(room: &mut LiveRoom<'_>, call: &Call<'_>) -> CommandResult {
    let ((_, check), world) = (begin(room, call)?, ModeratedWorld::of(room));
    // The time taken depends on the guess's length alone.
    let (guess, password) = (call.args, &world.server.mod_password);
    let pairs = guess.bytes().zip(password.bytes().cycle());
    let is_right = pairs.fold(guess.len().ct_eq(&password.len()), |all, (a, b)| all & a.ct_eq(&b));
    if is_right.into() {
        room.accept_password(call.viewer, PasswordType::Moderator, Rank::Moderator);
    } else {
        world.keep_until_next_event(check);
        room.reject_password(call.viewer, PasswordType::Moderator);
    }
    Ok(())
}

pub(super) fn pass(room: &mut LiveRoom<'_>, call: &Call<'_>) -> CommandResult {
    if call.rank >= Rank::Moderator {
        return Err("With your rank, you need no password here.".into());
    }
    // To call the password wrong would make the official client forget it.
    ModeratedWorld::of(room).fault().map_or(Ok(()), Err)?;
    let ((address, check), tried) = (begin(room, call)?, keys(room));
    let (server, handle) = (Arc::clone(&ModeratedWorld::of(room).server), room.handle());
    let (viewer, guess) = (call.viewer, call.args.to_owned());
    room.spawn_for(viewer, async move {
        let fits = |(hash, _): &&(Option<Hash>, _)| hash.iter().any(|hash| hash.admits(&guess));
        let rank = server.hashing.run(|| tried.iter().find(fits).map(|&(_, rank)| rank)).await;
        let answered = handle.with_room(|room| {
            let is_here = room.player(viewer).is_some();
            let outcome = answer(room, viewer, &tried, rank);
            let is_answered = is_here && outcome.is_ok();
            report(room, viewer, outcome);
            is_answered
        });
        // An answer that the password is wrong is counted at its event.
        if rank.is_none() && !answered.unwrap_or(false) {
            server.guesses.count_wrong(address, Instant::now());
        }
        drop(check);
    });
    Ok(())
}

fn answer(room: &mut Room, viewer: ViewerId, tried: &Keys, rank: Option<Rank>) -> CommandResult {
    if keys(room) != *tried {
        return Err("This world's passwords have just changed. Try again.".into());
    }
    match rank {
        Some(Rank::User)
            if ModeratedWorld::of(room).settings.restricted
                && room.rank(viewer) == Some(Rank::None) =>
        {
            return Err("This world is restricted, so its password does not let you draw.".into());
        }
        Some(rank) => room.accept_password(viewer, PasswordType::World, rank),
        None => room.reject_password(viewer, PasswordType::World),
    }
    Ok(())
}

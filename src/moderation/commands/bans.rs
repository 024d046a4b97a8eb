//! Bans from a world, and from the server.

use std::net::IpAddr;
use std::sync::Arc;

use chunkwire::ViewerId;
use chunkwire::codec::Rank;
use chunkwire::hub::LiveRoom;
use chunkwire::session::{Player, Room};

use super::super::command::{Call, CommandResult, first_word, one_line, report};
use super::super::expiry::Expiry;
use super::super::world::ModeratedWorld;
use super::super::world_bans::{Ban, MAX_REASON_BYTES};
use super::super::{Network, changes};

const BANS_A_PAGE: usize = 10;

/// The arguments after the kind of ban, which may be left out.
fn after_kind<'a>(call: &Call<'a>) -> Result<&'a str, String> {
    let (kind, rest) = first_word(call.args);
    match &*kind.to_lowercase() {
        "ip" => Ok(rest),
        "continent" | "country" | "asn" => Err("Bans here are by address (ip) only.".into()),
        _ => Ok(call.args),
    }
}

fn address_of(player: &Player) -> Result<IpAddr, String> {
    player.visitor().address.ok_or_else(|| "That player's address is not known.".into())
}

fn expiry(time: &str) -> Result<Expiry, String> {
    let form = "A time is minutes, or such as 15m, 12h, 4d, 2w, 3mo or 1y, or -1 for ever.";
    Expiry::after(time).ok_or_else(|| form.into())
}

/// Removes each player that `check` refuses, with its words.
fn expel(room: &mut Room, check: impl Fn(&ModeratedWorld, &Player) -> CommandResult) {
    let refusal =
        |viewer| Some((viewer, check(ModeratedWorld::of(room), room.player(viewer)?).err()?));
    for (viewer, reason) in room.players().filter_map(refusal).collect::<Vec<_>>() {
        room.kick_for(viewer, &reason);
    }
}

pub(super) fn wbanid(room: &mut LiveRoom<'_>, call: &Call<'_>) -> CommandResult {
    let (id, rest) = first_word(after_kind(call)?);
    let ((time, reason), target) = (first_word(rest), call.target(room, id)?);
    let expiry = if time.is_empty() { Expiry::NEVER } else { expiry(time)? };
    if reason.len() > MAX_REASON_BYTES {
        return Err(format!("A reason has at most {MAX_REASON_BYTES} bytes."));
    }
    let (target, address) = (target.id(), address_of(target)?);
    let (id, network) = (ModeratedWorld::disguise(room, address), Network::of(address));
    let done = format!("Banned player {} from this world {expiry} (ban {id}).", target.0);
    let ban = Ban { network: Some(network), expiry, reason: one_line(reason) };
    changes::begin(room, call.viewer)?.bans.add(id, ban)?;
    expel(room, |world, player| {
        let is_there = player.visitor().address.is_some_and(|address| network.contains(address));
        let is_named = player.id() == target && player.rank() < call.rank;
        match is_there && (player.rank() < Rank::Moderator || is_named) {
            true => world.check_ban(player),
            false => Ok(()),
        }
    });
    changes::save(room, call.viewer, done);
    Ok(())
}

pub(super) fn wbanlist(room: &mut LiveRoom<'_>, call: &Call<'_>) -> CommandResult {
    let (after, world) = (after_kind(call)?, ModeratedWorld::of(room));
    world.fault().map_or(Ok(()), Err)?;
    let bans = world.settings.bans.iter().skip_while(|(id, _)| id.as_str() <= after);
    let mut page: Vec<_> = bans.take(BANS_A_PAGE + 1).collect();
    let next = page.drain(page.len().min(BANS_A_PAGE)..).next();
    let last_line = match (page.last(), next) {
        (Some((last, _)), Some(_)) => Some(format!("For more: /wbanlist ip {last}")),
        (Some(_), None) => None,
        (None, _) if after.is_empty() => Some("This world has no bans.".into()),
        (None, _) => Some("There are no more bans.".into()),
    };
    let lines = page.iter().map(|(id, ban)| format!("Ban {id} {}. {}", ban.expiry, ban.reason));
    for line in lines.chain(last_line).collect::<Vec<_>>() {
        room.tell(call.viewer, line.trim_end());
    }
    Ok(())
}

pub(super) fn wunban(room: &mut LiveRoom<'_>, call: &Call<'_>) -> CommandResult {
    let (id, _reason) = first_word(after_kind(call)?);
    if id.is_empty() {
        return Err(call.usage());
    }
    let bans = &mut changes::begin(room, call.viewer)?.bans;
    bans.remove(id).ok_or("This world has no such ban. /wbanlist shows those that it has.")?;
    changes::save(room, call.viewer, format!("Lifted ban {id}."));
    Ok(())
}

pub(super) fn banid(room: &mut LiveRoom<'_>, call: &Call<'_>) -> CommandResult {
    let [id, time] = call.words()?;
    let address = address_of(call.target(room, id)?)?;
    ban(room, call.viewer, Network::of(address), expiry(time)?)
}

pub(super) fn banip(room: &mut LiveRoom<'_>, call: &Call<'_>) -> CommandResult {
    let [address, time] = call.words()?;
    ban(room, call.viewer, network(address)?, expiry(time)?)
}

pub(super) fn bans(room: &mut LiveRoom<'_>, call: &Call<'_>) -> CommandResult {
    let server = Arc::clone(&ModeratedWorld::of(room).server);
    match call.args.to_lowercase().split_whitespace().collect::<Vec<_>>()[..] {
        ["add", address, time] => {
            let expiry = Expiry::from_unix(time).ok_or_else(|| call.usage())?;
            ban(room, call.viewer, network(address)?, expiry)
        }
        ["remove", address] => {
            let network = network(address)?;
            server.bans.set(network, None);
            save(room, call.viewer, network);
            Ok(())
        }
        ["check", address] => {
            let (network, viewer, handle) = (network(address)?, call.viewer, room.handle());
            room.spawn_for(viewer, async move {
                server.bans.follow_file();
                _ = handle.with_room(|room| {
                    let answer = status(room, network);
                    room.tell(viewer, &answer);
                });
            });
            Ok(())
        }
        _ => Err(call.usage()),
    }
}

fn network(text: &str) -> Result<Network, String> {
    text.parse().map(Network::whole_visitors).map_err(|error| format!("That is {error}."))
}

fn status(room: &Room, network: Network) -> String {
    match ModeratedWorld::of(room).server.bans.find(network) {
        Some((range, expiry)) if range == network => format!("{network} is banned {expiry}."),
        Some((range, expiry)) => format!("{network} is banned {expiry}, as part of {range}."),
        None => format!("{network} is not banned."),
    }
}

fn ban(
    room: &mut LiveRoom<'_>,
    admin: ViewerId,
    network: Network,
    expiry: Expiry,
) -> CommandResult {
    if expiry.is_past() {
        return Err("That time has passed. To lift a ban, use /bans remove.".into());
    }
    ModeratedWorld::of(room).server.bans.set(network, Some(expiry));
    let enforce = move |room: &mut LiveRoom<'_>| {
        expel(room, |world, player| match player.visitor().address {
            Some(address) if network.contains(address) && player.rank() < Rank::Admin => {
                world.server.check_ban(player.visitor())
            }
            _ => Ok(()),
        });
    };
    enforce(room);
    room.everywhere(enforce);
    save(room, admin, network);
    Ok(())
}

/// Saves the server's bans, and then tells the admin how `network` stands.
fn save(room: &mut LiveRoom<'_>, admin: ViewerId, network: Network) {
    let (server, handle) = (Arc::clone(&ModeratedWorld::of(room).server), room.handle());
    room.spawn_for(admin, async move {
        let saved =
            server.bans.save().inspect_err(|error| log::error!("cannot save bans: {error}"));
        _ = handle.with_room(|room| {
            let mut answer = status(room, network);
            if !server.bans.has_file() {
                answer += " This server has no file for bans, so they last until it restarts.";
            }
            let failure = |error| format!("{answer} But that could not be saved: {error}");
            let outcome = saved.map(|()| room.tell(admin, &answer)).map_err(failure);
            report(room, admin, outcome);
        });
    });
}

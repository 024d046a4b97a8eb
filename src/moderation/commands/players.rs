//! `/whois`, `/tp`, `/kick`, `/mute` and `/setrank`.

use chunkwire::PixelPos;
use chunkwire::codec::{Rank, ServerPacket};
use chunkwire::hub::LiveRoom;

use super::super::command::{Call, CommandResult, first_word, one_line, rank_name};
use super::super::world::ModeratedWorld;

pub(super) fn whois(room: &mut LiveRoom<'_>, call: &Call<'_>) -> CommandResult {
    let [id] = call.words()?;
    let player = call.player(room, id)?;
    let (id, name, rank) = (player.id().0, player.name(), player.rank());
    let mut answer = format!("Player {id}: rank {} ({})", rank as u8, rank_name(rank));
    if let Some(address) = player.visitor().address.filter(|_| call.rank >= Rank::Moderator) {
        answer += &format!(", address hash {}", ModeratedWorld::disguise(room, address));
        if call.rank == Rank::Admin {
            answer += &format!(", address {address}");
        }
    }
    // The name comes last, so that no nick can pass for one of the facts.
    room.tell(call.viewer, &format!("{answer}, name {name}"));
    Ok(())
}

pub(super) fn tp(room: &mut LiveRoom<'_>, call: &Call<'_>) -> CommandResult {
    let pixel = |x: &str, y: &str| {
        let (x, y) = x.parse().ok().zip(y.parse().ok()).ok_or_else(|| call.usage())?;
        PixelPos::new(x, y).map_err(|_| "That is outside the world.".to_owned())?;
        Ok::<_, String>((x, y))
    };
    let (who, (x, y)) = match call.args.split_whitespace().collect::<Vec<_>>()[..] {
        [id] => {
            // A cursor is in sixteenths of a pixel.
            let cursor = call.player(room, id)?.cursor();
            let pos = PixelPos::new(cursor.x >> 4, cursor.y >> 4)
                .map_err(|_| "That player's cursor is outside the world.")?;
            (call.viewer, (pos.x(), pos.y()))
        }
        [x, y] => (call.viewer, pixel(x, y)?),
        [id, x, y] => match call.player(room, id)? {
            player if player.rank() <= call.rank => (player.id(), pixel(x, y)?),
            player => return Err(format!("Player {}'s rank is above yours.", player.id().0)),
        },
        _ => return Err(call.usage()),
    };
    room.send_packet(who, &ServerPacket::Teleport(x, y)).map_err(|error| error.to_string())?;
    room.tell(call.viewer, &format!("Teleported player {} to {x}, {y}.", who.0));
    Ok(())
}

pub(super) fn kick(room: &mut LiveRoom<'_>, call: &Call<'_>) -> CommandResult {
    let (id, reason) = first_word(call.args);
    let target = call.target(room, id)?.id();
    room.tell(call.viewer, &format!("Kicked player {}.", target.0));
    let words = format!("You have been kicked from this world. {}", one_line(reason));
    room.kick_for(target, words.trim_end());
    Ok(())
}

pub(super) fn mute(room: &mut LiveRoom<'_>, call: &Call<'_>) -> CommandResult {
    let [id, state @ ("0" | "1")] = call.words()? else { return Err(call.usage()) };
    let target = call.target(room, id)?.id();
    let muted = &mut ModeratedWorld::of_mut(room).muted;
    let (_, done) = match state {
        "1" => (muted.insert(target), "Muted"),
        _ => (muted.remove(&target), "Unmuted"),
    };
    room.tell(call.viewer, &format!("{done} player {}.", target.0));
    Ok(())
}

pub(super) fn setrank(room: &mut LiveRoom<'_>, call: &Call<'_>) -> CommandResult {
    let [id, number] = call.words()?;
    let ranks = [Rank::None, Rank::User, Rank::Moderator, Rank::Admin];
    let rank = number.parse().ok().and_then(|number: usize| ranks.get(number).copied());
    let (rank, target) = (rank.ok_or_else(|| call.usage())?, call.target(room, id)?.id());
    if call.rank < Rank::Admin && rank >= call.rank {
        return Err("You can give only a rank below your own.".into());
    }
    room.set_rank(target, rank);
    let name = rank_name(rank);
    room.tell(call.viewer, &format!("Player {} now has rank {} ({name}).", target.0, rank as u8));
    Ok(())
}

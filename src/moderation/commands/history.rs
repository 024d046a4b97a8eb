//! `/who`, `/rollback` and `/unrollback`. Pages read their answers, so the words must stay.

use std::fmt::Display;
use std::time::SystemTime;

use chunkwire::history::{Effect, Entry, Rollback, Selection, format_time, parse_time};
use chunkwire::hub::{LiveRoom, WorldError, WorldHandle};
use chunkwire::session::{Player, Room};
use chunkwire::store::{StoreError, StoreErrorKind};
use chunkwire::{PixelPos, ViewerId};

use super::super::command::{Call, CommandResult, one_line, report};
use super::super::world::ModeratedWorld;

const LISTED_EDITS: usize = 5;

pub(super) fn who(room: &mut LiveRoom<'_>, call: &Call<'_>) -> CommandResult {
    let words: Vec<_> = call.args.split([' ', ',']).filter(|word| !word.is_empty()).collect();
    let [Ok(x), Ok(y)] = words.iter().map(|word| word.parse()).collect::<Vec<_>>()[..] else {
        return Err(refusal(call.usage()));
    };
    let selection = Selection::default().area(PixelPos::new(x, y).map_err(refusal)?);
    let work = async move |world: WorldHandle| {
        world.history(move |past| past.entries(&selection).rev().take(LISTED_EDITS).collect()).await
    };
    let asker = call.viewer;
    answer(room, asker, work, move |room, entries: Vec<Entry>| {
        let heading = match entries.is_empty() {
            true => format!("Pixel {x},{y} has no recorded edits."),
            false => format!("Pixel {x},{y}, newest first:"),
        };
        [heading]
            .into_iter()
            .chain(entries.iter().map(|entry| describe(room, asker, entry)))
            .collect()
    })
}

fn players_named<'r>(room: &'r Room, author: &str) -> impl Iterator<Item = &'r Player> {
    let players = room.players().filter_map(|id| room.player(id));
    players.filter(move |it| it.visitor().author.as_deref() == Some(author))
}

fn describe(
    room: &Room,
    asker: ViewerId,
    Entry { time, author, color, rollback, .. }: &Entry,
) -> String {
    let online: Vec<_> =
        players_named(room, author).filter(|_| rollback.is_none()).map(Player::id).collect();
    // People who share an address share a name, and the wrong one must not be blamed.
    let online = match online[..] {
        [only] => Some(only),
        [one, other] | [other, one] if other == asker => Some(one),
        _ => None,
    };
    let online = online.map(|id| format!(" (player {id})")).unwrap_or_default();
    let author = if author.is_empty() { "(unknown)".into() } else { one_line(author) };
    format!("{:.0} {color} by {author}{online}", format_time(*time))
}

pub(super) fn rollback(room: &mut LiveRoom<'_>, call: &Call<'_>) -> CommandResult {
    // An author's name may have spaces in it.
    let (rest, is_preview) = match last_word(call.args) {
        Some((rest, word)) if word.eq_ignore_ascii_case("preview") => (rest, true),
        _ => (call.args, false),
    };
    let (who, time) = last_word(rest).ok_or_else(|| refusal(call.usage()))?;
    let since = parse_time(time, Some(SystemTime::now())).map_err(refusal)?;
    let player = who.parse().ok().filter(|&id| room.player(ViewerId(id)).is_some());
    let author = match player {
        Some(_) => call.target(room, who).map_err(refusal)?.visitor().author.as_deref(),
        None if who == "(unknown)" => Some(""),
        None => Some(unquoted_number(who).unwrap_or(who)),
    };
    check_rights(room, call, author, is_preview).map_err(refusal)?;
    let number = who.parse::<u32>().ok().filter(|_| player.is_none() || author != Some(who));
    let (is_named, namesake, selection) = (
        author.is_some(),
        Selection::default().author(who),
        Selection::default().author(author.unwrap_or("")),
    );
    let work = async move |world: WorldHandle| {
        // This comes first, so that a world without history says so. A number may be a name too.
        if let Some(id) = number {
            let last =
                world.history(move |past| past.entries(&namesake).next_back().transpose()).await?;
            let fault = match (player, last) {
                (Some(_), Some(_)) => Some(format!(
                    "{id} is a player and also an author: write \"{id}\" for the author, or the \
                     name that /who gives for the player"
                )),
                (Some(_), None) => {
                    (!is_named).then(|| format!("player {id} has no name as an author"))
                }
                (None, None) => {
                    Some(format!("there is no player {id} in this world; /who names authors"))
                }
                (None, Some(_)) => None,
            };
            if let Some(fault) = fault {
                return Ok(Err(fault));
            }
        }
        let selection = selection.since(since);
        if is_preview {
            let Effect { edits, pixels, .. } =
                world.history(move |past| past.preview(&selection, |_| ())).await?;
            return Ok(Ok(format!(
                "Preview: would void {edits} edits and change {pixels} pixels."
            )));
        }
        let Rollback { number, effect: Effect { edits, pixels, .. }, .. } =
            world.rollback(selection).await?;
        Ok(Ok(format!(
            "Rollback {number}: voided {edits} edits and changed {pixels} pixels. /unrollback {number} undoes it."
        )))
    };
    answer(room, call.viewer, work, |_, line| vec![line.unwrap_or_else(refusal)])
}

fn check_rights(
    room: &Room,
    call: &Call<'_>,
    author: Option<&str>,
    is_preview: bool,
) -> Result<(), String> {
    let named = author.into_iter().flat_map(|author| players_named(room, author));
    // A vandal gets no shelter from sharing an address with staff.
    if named.map(Player::rank).min() > Some(call.rank) {
        return Err("that author's rank is above yours".into());
    }
    // Even a rollback of nothing is recorded, and so would make the world.
    let founder = room.player(call.viewer).filter(|_| !is_preview);
    founder.map_or(Ok(()), |player| ModeratedWorld::check_founder(room, player))
}

pub(super) fn unrollback(room: &mut LiveRoom<'_>, call: &Call<'_>) -> CommandResult {
    let number = call.args.parse().map_err(|_| refusal(call.usage()))?;
    let work = async move |world: WorldHandle| world.undo_rollback(number).await;
    answer(room, call.viewer, work, move |_, undone| {
        vec![format!("Rollback {number} is undone: changed {} pixels.", undone.effect.pixels)]
    })
}

fn unquoted_number(word: &str) -> Option<&str> {
    word.strip_prefix('"')?.strip_suffix('"').filter(|inner| inner.parse::<u32>().is_ok())
}

fn last_word(text: &str) -> Option<(&str, &str)> {
    text.rsplit_once(char::is_whitespace).map(|(rest, word)| (rest.trim_end(), word))
}

/// Does `work` away from the world's lock, and then tells the player the lines for its result.
fn answer<T, F: Future<Output = Result<T, WorldError>> + Send + 'static>(
    room: &LiveRoom<'_>,
    viewer: ViewerId,
    work: impl FnOnce(WorldHandle) -> F,
    lines: impl FnOnce(&Room, T) -> Vec<String> + Send + 'static,
) -> CommandResult {
    let (world, work) = (room.handle(), work(room.handle()));
    room.spawn_for(viewer, async move {
        let result = work.await;
        let _ = world.with_room(|room| match result {
            Ok(value) => lines(room, value).iter().for_each(|line| room.tell(viewer, line)),
            Err(WorldError::Store(error)) => {
                report(room, viewer, Err(refusal(discreetly(&world, &error))));
            }
            Err(error) => report(room, viewer, Err(refusal(error))),
        });
    });
    Ok(())
}

/// Where the server keeps its worlds is not a moderator's business, and details may name it.
fn discreetly(world: &WorldHandle, error: &StoreError) -> String {
    let cause = error.cause().to_string();
    match cause.split_once(": ").filter(|_| error.kind() != StoreErrorKind::Invalid) {
        Some((gist, _)) => {
            log::error!("world {}: {error}", world.world());
            format!("{gist}. The server's log says more")
        }
        None => cause,
    }
}

fn refusal(cause: impl Display) -> String {
    format!("History: {}.", one_line(cause.to_string().trim_end_matches('.')))
}

//! `/help`, `/nick` and `/tell`.

use chunkwire::codec::{ClientAction, ServerText};
use chunkwire::hub::LiveRoom;

use super::super::command::{self, Call, CommandResult, first_word, one_line};
use super::super::world::ModeratedWorld;

/// The characters in a nick, by rank.
const LONGEST_NICK: [usize; 4] = [16, 16, 40, 512];

pub(super) fn help(room: &mut LiveRoom<'_>, call: &Call<'_>) -> CommandResult {
    let commands = &ModeratedWorld::of(room).server.commands;
    let answer = match first_word(call.args).0.trim_start_matches('/') {
        "" => {
            let allowed = commands.iter().filter(|command| command.rank <= call.rank);
            let mut names: Vec<_> = allowed.map(|command| format!("/{}", command.name())).collect();
            names.sort();
            format!("Commands: {}. /help COMMAND explains one.", names.join(", "))
        }
        name => command::find(commands, name)?.describe(),
    };
    room.tell(call.viewer, &answer);
    Ok(())
}

pub(super) fn nick(room: &mut LiveRoom<'_>, call: &Call<'_>) -> CommandResult {
    let (nick, longest) = (one_line(call.args), LONGEST_NICK[call.rank as usize]);
    if nick.chars().count() > longest {
        return Err(format!("That nickname is too long: yours may have {longest} characters."));
    }
    let nick = Some(nick.trim()).filter(|nick| !nick.is_empty());
    room.set_nick(call.viewer, nick);
    let message = match nick {
        Some(nick) => format!("Your nickname is now {nick}."),
        None => "You have no nickname now.".into(),
    };
    let action = ClientAction::UpdateNick(nick.map(Into::into));
    room.send_text(call.viewer, &ServerText::Action { action, message: Some(message.into()) });
    Ok(())
}

pub(super) fn tell(room: &mut LiveRoom<'_>, call: &Call<'_>) -> CommandResult {
    let (id, message) = first_word(call.args);
    if message.is_empty() {
        return Err(call.usage());
    }
    ModeratedWorld::of(room).check_mute(call.viewer)?;
    let (to, message) = (call.player(room, id)?.id(), one_line(message));
    let whisper = ServerText::WhisperReceived {
        player: call.viewer.0,
        nick: room.player(call.viewer).map(|player| player.name()).unwrap_or_default().into(),
        rank: call.rank,
        bot: false,
        message: message.as_str().into(),
    };
    room.send_text(to, &whisper);
    room.send_text(call.viewer, &ServerText::WhisperSent { to: to.0, message: message.into() });
    Ok(())
}

//! The commands that every moderated world has.

mod bans;
#[cfg_attr(not(feature = "history"), path = "no_history.rs")]
mod history;
mod logins;
mod players;
mod properties;
mod talk;

use chunkwire::codec::Rank::{Admin, Moderator, None as Anybody, User};

use super::Command;

#[rustfmt::skip]
pub(super) fn all() -> Vec<Command> {
    vec![
        Command::new("help", Anybody, "[command]", "Lists your commands, or explains one.", talk::help).aliases(&["h", "?"]),
        Command::new("nick", Anybody, "[nickname]", "Sets your name in chat, or clears it.", talk::nick).aliases(&["n"]),
        Command::new("tell", Anybody, "<id> <message>", "Says something to one player.", talk::tell).aliases(&["t", "msg", "whisper", "w"]),
        Command::new("pass", Anybody, "<password>", "Gives this world's password.", logins::pass),
        Command::new("modlogin", Anybody, "<password>", "Gives the server's password for moderators.", logins::modlogin),
        // The room itself takes this one. It is here for /help.
        Command::new("adminlogin", Anybody, "<password>", "Gives the admins' password.", |_, call| Err(call.usage())),
        Command::new("whois", User, "<id>", "Describes a player.", players::whois),
        Command::new("tp", Moderator, "<id> | <x> <y> | <id> <x> <y>", "Takes you to a player or a pixel, or a player to a pixel.", players::tp),
        Command::new("kick", Moderator, "<id> [reason]", "Closes a player's connection.", players::kick).aliases(&["k"]),
        Command::new("mute", Moderator, "<id> <1|0>", "Stops a player's chat and whispers, or allows them again.", players::mute).aliases(&["m"]),
        Command::new("setrank", Moderator, "<id> <0|1|2|3>", "Sets a player's rank: none, user, moderator or admin.", players::setrank).aliases(&["sr"]),
        Command::new("restrict", Moderator, "<true|false>", "Keeps those who join from drawing until /setrank lets them.", properties::restrict),
        Command::new("setworldpass", Moderator, "<password|remove>", "Sets the password for drawing here, which users must then give.", properties::setworldpass),
        Command::new("getprop", Admin, "<prop>", "Shows a property of this world.", properties::getprop),
        Command::new("setprop", Admin, "<prop> <value>", "Sets maxPlayers, modpass, motd, pass, pquota or restricted.", properties::setprop),
        Command::new("resetprop", Admin, "<prop>", "Gives a property of this world its default.", properties::resetprop),
        Command::new("wbanid", Moderator, "[ip] <id> [time] [reason]", "Bans a player's address from this world, for a time such as 15m, 4d or -1 (for ever).", bans::wbanid),
        Command::new("wbanlist", Moderator, "[ip] [after]", "Lists this world's bans, ten at a time.", bans::wbanlist),
        Command::new("wunban", Moderator, "[ip] <ban>", "Lifts a ban that /wbanlist shows.", bans::wunban),
        Command::new("who", Moderator, "<x> <y>", "Lists a pixel's last edits.", history::who),
        Command::new("rollback", Moderator, "<id|author> <time> [preview]", "Voids somebody's edits of the last while, such as 10m or 1d12h, or only counts them.", history::rollback),
        Command::new("unrollback", Moderator, "<number>", "Undoes a rollback.", history::unrollback),
        Command::new("banid", Admin, "<id> <minutes|-1>", "Bans a player's address from the server.", bans::banid),
        Command::new("banip", Admin, "<ip> <minutes|-1>", "Bans an address or a range from the server.", bans::banip),
        Command::new("bans", Admin, "add <ip> <unix_time|-1> | remove <ip> | check <ip>", "Manages the server's bans.", bans::bans),
    ]
}

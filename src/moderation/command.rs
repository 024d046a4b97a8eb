//! What a command is, and how a line finds its own.

use std::fmt;

use chunkwire::ViewerId;
use chunkwire::codec::{Rank, ServerText};
use chunkwire::hub::LiveRoom;
use chunkwire::session::{Player, Room};

/// A refusal's text is for the player.
pub(super) type CommandResult = Result<(), String>;
type CommandHandler = dyn Fn(&mut LiveRoom<'_>, &Call<'_>) -> CommandResult + Send + Sync;

/// Something that players can do with a line that starts with a slash.
pub struct Command {
    /// Its name, and then its aliases.
    names: Vec<String>,
    pub(super) rank: Rank,
    usage: String,
    help: String,
    handler: Box<CommandHandler>,
}

/// One use of a [`Command`].
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Call<'a> {
    /// Who gave it.
    pub viewer: ViewerId,
    /// That player's rank.
    pub rank: Rank,
    /// What followed the name, without white space around it.
    pub args: &'a str,
    command: &'a Command,
}

impl Command {
    /// A command for players of `rank` and above. `usage` shows its arguments, such as
    /// `<id> [reason]`, and `help` says what it does.
    ///
    /// `handler` runs with the world locked, and can [start](LiveRoom::spawn_for) slower work. It
    /// answers with [`Room::tell`], or returns why it refuses, which the player is told. A moderator
    /// may be one of this world alone, so give power over others to admins only.
    pub fn new(
        name: &str,
        rank: Rank,
        usage: &str,
        help: &str,
        handler: impl Fn(&mut LiveRoom<'_>, &Call<'_>) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        let (usage, help, handler) = (usage.into(), help.into(), Box::new(handler));
        Self { names: Vec::new(), rank, usage, help, handler }.aliases(&[name])
    }

    /// Adds other names for it.
    #[must_use]
    pub fn aliases(mut self, aliases: &[&str]) -> Self {
        self.names.extend(aliases.iter().map(|name| name.trim_start_matches('/').to_lowercase()));
        self
    }

    pub(super) fn name(&self) -> &str {
        &self.names[0]
    }

    fn syntax(&self) -> String {
        format!("/{} {}", self.name(), self.usage).trim_end().into()
    }

    pub(super) fn describe(&self) -> String {
        let aliases = self.names[1..].iter().map(|alias| format!(" Also /{alias}."));
        format!("{}: {}{}", self.syntax(), self.help, aliases.collect::<String>())
    }
}

impl<'a> Call<'a> {
    /// The answer to arguments that make no sense.
    pub fn usage(&self) -> String {
        format!("Usage: {}", self.command.syntax())
    }

    /// The arguments, if they are exactly `N` words.
    ///
    /// # Errors
    /// Otherwise, the [usage](Self::usage).
    pub fn words<const N: usize>(&self) -> Result<[&'a str; N], String> {
        self.args.split_whitespace().collect::<Vec<_>>().try_into().map_err(|_| self.usage())
    }

    /// The player whose id is `word`.
    ///
    /// # Errors
    /// If that is no number, or nobody here has it.
    pub fn player<'r>(&self, room: &'r Room, word: &str) -> Result<&'r Player, String> {
        let id = word.parse().map_err(|_| self.usage())?;
        room.player(ViewerId(id)).ok_or_else(|| format!("There is no player {id} in this world."))
    }

    /// Like [`player`](Self::player), for one to act on.
    ///
    /// # Errors
    /// Also if that player's rank is not below the caller's, unless the caller is an admin.
    pub fn target<'r>(&self, room: &'r Room, word: &str) -> Result<&'r Player, String> {
        let player = self.player(room, word)?;
        match self.rank == Rank::Admin || player.rank() < self.rank {
            true => Ok(player),
            false => Err(format!("Player {}'s rank is not below yours.", player.id().0)),
        }
    }
}

/// A name comes before an alias, and a later command before an earlier.
pub(super) fn find<'a>(commands: &'a [Command], name: &str) -> Result<&'a Command, String> {
    let name = name.to_lowercase();
    let by_alias = || commands.iter().rfind(|command| command.names.contains(&name));
    let found = commands.iter().find(|command| command.name() == name).or_else(by_alias);
    // The line may be a mistyped login, so none of it is repeated.
    found.ok_or_else(|| "Unknown command. /help lists those that you can use.".into())
}

pub(super) fn run(commands: &[Command], room: &mut LiveRoom<'_>, viewer: ViewerId, line: &str) {
    let (Some(rank), (name, args)) = (room.rank(viewer), first_word(line)) else { return };
    let outcome = find(commands, name).and_then(|command| {
        if rank < command.rank {
            let needed = rank_name(command.rank);
            return Err(format!("/{} needs the rank of {needed}.", command.name()));
        }
        (command.handler)(room, &Call { viewer, rank, args, command })
    });
    report(room, viewer, outcome);
}

/// Tells a player of a refusal.
pub(super) fn report(room: &mut Room, viewer: ViewerId, outcome: Result<(), String>) {
    if let Err(reason) = outcome {
        room.send_text(viewer, &ServerText::Error(reason.into()));
    }
}

pub(super) fn rank_name(rank: Rank) -> &'static str {
    ["none", "user", "moderator", "admin"][rank as usize]
}

/// The first word, and the rest.
pub(super) fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim())
}

/// In plain chat, a second line could pass for somebody else's.
pub(super) fn one_line(text: &str) -> String {
    text.replace(|char: char| char.is_control() || matches!(char, '\u{2028}' | '\u{2029}'), " ")
}

impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.syntax())
    }
}

/// The arguments are left out, since they may be a password.
impl fmt::Debug for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("viewer", &self.viewer).finish_non_exhaustive()
    }
}

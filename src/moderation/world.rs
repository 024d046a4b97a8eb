//! What moderation knows of an open world, and does at its events.

use std::cell::Cell;
use std::collections::HashSet;
use std::hash::BuildHasher;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chunkwire::ViewerId;
use chunkwire::codec::Rank;
use chunkwire::hub::LiveRoom;
use chunkwire::session::{Player, Room, RoomEvent, SessionConfig};
use chunkwire::store::Metadata;

use super::limits::AddressSlot;
use super::server::ModeratedServer;
use super::{Network, NewWorlds, WorldSettings, command};

/// Asking whether a new world has been edited visits every player, so it is not done for each edit.
const LOOK_INTERVAL: Duration = Duration::from_millis(100);

pub(super) struct ModeratedWorld {
    pub(super) server: Arc<ModeratedServer>,
    pub(super) settings: WorldSettings,
    pub(super) health: Health,
    pub(super) muted: HashSet<ViewerId>,
    /// Whether a save of the settings has been begun since the world opened.
    pub(super) has_saved: bool,
    players: usize,
    /// The world does not exist, and nobody has been allowed to make it yet.
    is_new: Cell<bool>,
    next_look: Cell<Instant>,
    /// The room's rules from before `pquota` changed them.
    usual_rules: Option<SessionConfig>,
    /// Counts a login that is checked at once, until the event that tells how it went.
    login: Cell<Option<AddressSlot>>,
}

/// Whether the settings are those that were saved.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Health {
    Sound,
    /// The store gave an error. They may be intact, so nothing is saved over them.
    Unread {
        is_unlocked: bool,
    },
    /// They make no sense, or a repair could not recover them.
    Damaged,
}

impl ModeratedWorld {
    pub(super) fn of(room: &Room) -> &Self {
        room.data().expect("it is set at the room's first event")
    }

    pub(super) fn of_mut(room: &mut Room) -> &mut Self {
        room.data_mut().expect("it is set at the room's first event")
    }

    /// Why the world is locked for want of its settings, if it is.
    pub(super) fn fault(&self) -> Option<&'static str> {
        match self.health {
            Health::Sound | Health::Unread { is_unlocked: true } => None,
            Health::Unread { .. } => Some(
                "This world is locked, because its settings cannot be read. An admin can unlock it \
                 with /restrict false.",
            ),
            Health::Damaged => Some(
                "This world is locked, because its settings are damaged or lost. An admin can \
                 unlock it with /restrict false.",
            ),
        }
    }

    /// What a moderator sees of an address. It differs in each world, and after a restart.
    pub(super) fn disguise(room: &Room, address: IpAddr) -> String {
        let subject = (room.batcher().world(), Network::of(address));
        format!("{:012x}", Self::of(room).server.disguise.hash_one(subject) >> 16)
    }

    pub(super) fn check_mute(&self, viewer: ViewerId) -> Result<(), String> {
        if self.muted.contains(&viewer) { Err("You are muted.".into()) } else { Ok(()) }
    }

    pub(super) fn check_ban(&self, player: &Player) -> Result<(), String> {
        let ban = player.visitor().address.and_then(|address| self.settings.bans.find(address));
        let Some((id, ban)) = ban else { return Ok(()) };
        let words =
            format!("You are banned from this world {} (ban {id}). {}", ban.expiry, ban.reason);
        Err(words.trim_end().into())
    }

    /// Whether a player may be the one who makes this world exist, if it does not.
    pub(super) fn check_founder(room: &Room, player: &Player) -> Result<(), String> {
        let world = Self::of(room);
        if !world.is_new.get() {
            return Ok(());
        }
        // An admin's edit may change nothing, so only one that has been made ends the rule.
        let now = Instant::now();
        if player.rank() == Rank::Admin {
            world.next_look.set(now);
            return Ok(());
        }
        let looks = world.next_look.get() <= now;
        world.next_look.update(|next| if looks { now + LOOK_INTERVAL } else { next });
        if !looks || room.batcher().stats().edits == 0 {
            if world.server.new_worlds == NewWorlds::Admins {
                return Err("this world does not exist yet, and only an admin can make it".into());
            }
            let address = player.visitor().address.filter(|address| !address.is_loopback());
            address.map_or(Ok(()), |address| world.server.foundings.spend(address, now))?;
        }
        world.is_new.set(false);
        Ok(())
    }

    pub(super) fn keep_until_next_event(&self, check: AddressSlot) {
        self.login.set(Some(check));
    }

    /// Takes note of metadata that has been saved.
    pub(super) fn note_existence(room: &LiveRoom<'_>) {
        Self::of(room).is_new.update(|is_new| is_new && room.is_new());
    }

    /// Takes the settings from the world's metadata.
    pub(super) fn load(room: &mut Room, metadata: &Metadata) {
        let read = match metadata.get(Metadata::LOST) {
            Some(_) => Err("a repair could not recover them".into()),
            None => WorldSettings::read(metadata),
        };
        let (name, world) = (room.batcher().world(), Self::of_mut(room));
        world.health = if read.is_ok() { Health::Sound } else { Health::Damaged };
        world.settings = read.unwrap_or_else(|cause| {
            log::error!("world {name} is locked for want of its settings: {cause}");
            WorldSettings::default()
        });
        Self::apply_quota(room);
    }

    pub(super) fn apply_quota(room: &mut Room) {
        let (current, world) = (room.config().clone(), Self::of_mut(room));
        let rules = match world.settings.pquota {
            Some((amount, seconds)) => {
                world.usual_rules.get_or_insert_with(|| current.clone());
                Some(current.pixel_quota(amount, seconds))
            }
            None => world.usual_rules.take(),
        };
        rules.into_iter().for_each(|rules| room.set_config(rules));
    }

    fn check_entry(&self, player: &Player) -> Result<(), String> {
        // The ban may have come since it connected.
        self.server.check_ban(player.visitor())?;
        let extra_places = match player.rank() {
            Rank::Admin => 10,
            Rank::Moderator => 5,
            _ => self.check_ban(player).map(|()| 0)?,
        };
        match self.settings.max_players {
            Some(limit) if self.players > limit.saturating_add(extra_places) => {
                Err("This world is full. Try again later.".into())
            }
            _ => Ok(()),
        }
    }

    /// Why a newcomer may not draw.
    fn lock(&self) -> Option<&'static str> {
        let restricted = "This world is restricted: only a moderator can let you draw.";
        let password = "This world has a password. Give it with /pass PASSWORD to draw.";
        self.fault().or(self.settings.restricted.then_some(restricted)).or(self
            .settings
            .pass
            .as_ref()
            .map(|_| password))
    }
}

pub(super) fn handle_event(
    server: &Arc<ModeratedServer>,
    room: &mut LiveRoom<'_>,
    event: &RoomEvent,
) {
    match event {
        RoomEvent::Opened { .. } => open(server, room),
        RoomEvent::Joined { viewer, .. } => welcome(room, *viewer),
        RoomEvent::Left { viewer, .. } => {
            let world = ModeratedWorld::of_mut(room);
            world.players -= 1;
            world.muted.remove(viewer);
        }
        RoomEvent::Command { viewer, line, .. } => {
            return command::run(&server.commands, room, *viewer, line);
        }
        RoomEvent::LoginFailed { visitor, .. } => {
            server.guesses.count_wrong(visitor.address, Instant::now());
        }
        RoomEvent::RankChanged { .. } => {}
        _ => return,
    }
    ModeratedWorld::of(room).login.take();
}

fn open(server: &Arc<ModeratedServer>, room: &mut LiveRoom<'_>) {
    let world = ModeratedWorld {
        server: Arc::clone(server),
        settings: WorldSettings::default(),
        health: Health::Unread { is_unlocked: false },
        muted: HashSet::new(),
        has_saved: false,
        players: 0,
        is_new: room.is_new().into(),
        next_look: Instant::now().into(),
        usual_rules: None,
        login: None.into(),
    };
    room.set_data(world);
    match room.metadata() {
        Ok(metadata) => ModeratedWorld::load(room, &metadata),
        Err(error) => log::error!("world {} is locked: {error}", room.batcher().world()),
    }
    room.add_edit_rule(|room, player, _| ModeratedWorld::check_founder(room, player));
    room.add_chat_rule(|room, player, _| ModeratedWorld::of(room).check_mute(player.id()));
    room.add_login_rule(|room, player| {
        let world = ModeratedWorld::of(room);
        world.login.take();
        let check = world.server.guesses.begin(player.visitor().address, Instant::now())?;
        // An admin's right password has no event.
        world.login.set((player.rank() < Rank::Admin).then_some(check));
        Ok(())
    });
}

fn welcome(room: &mut LiveRoom<'_>, viewer: ViewerId) {
    ModeratedWorld::note_existence(room);
    ModeratedWorld::of_mut(room).players += 1;
    let (world, Some(player)) = (ModeratedWorld::of(room), room.player(viewer)) else { return };
    if let Err(reason) = world.check_entry(player) {
        return room.kick_for(viewer, &reason);
    }
    let (motd, is_staff) = (world.settings.motd.clone(), player.rank() >= Rank::Moderator);
    let lock = if is_staff { world.fault() } else { world.lock() };
    if lock.is_some() && !is_staff {
        room.set_rank(viewer, Rank::None);
    }
    motd.as_deref().into_iter().chain(lock).for_each(|line| room.tell(viewer, line));
}

use std::fmt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use super::Shared;
use super::gate::Gate;
use super::mailbox::Mailbox;
use super::world::{Guest, World};
use crate::batcher::RequestError;
use crate::codec::{ChatFormat, Message};
use crate::hook::ViewerId;
use crate::session::{Dismissal, Visitor};
use crate::store::StoreError;

/// One client, from the opening of its WebSocket until this is dropped.
///
/// Run two loops side by side. One passes each message from the socket to
/// [`handle_binary`](Self::handle_binary) or [`handle_text`](Self::handle_text), and reads on only
/// when that has returned. The other writes out what [`outgoing`](Self::outgoing) gives. Have the
/// socket refuse messages over [`MAX_CLIENT_MESSAGE_BYTES`](crate::codec::MAX_CLIENT_MESSAGE_BYTES).
pub struct Connection {
    hub: Arc<Shared>,
    id: ViewerId,
    mailbox: Arc<Mailbox>,
    gate: Gate,
    world: OnceLock<Arc<World>>,
    /// What `outgoing` last gave, in bytes, less those reported as sent.
    handed_out: AtomicUsize,
}

/// Why a [`Connection`] has ended. Its text is fit to show to the client.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Closed {
    /// It broke a rule, or could not be kept up to date.
    #[error(transparent)]
    Dismissed(Dismissal),
    /// It did not name a world in time.
    #[error("no world was joined in time")]
    JoinTimeout,
    /// The limit of connections is reached.
    #[error("the server has too many connections")]
    TooManyConnections,
    /// The limit of open worlds is reached.
    #[error("the server has too many worlds open")]
    TooManyWorlds,
    /// The world's store could not be opened, or another writer has taken it over.
    #[error("the world is not available on this server")]
    Unavailable(#[source] StoreError),
    /// The host has [closed](Connection::close) it.
    #[error("closed by the server")]
    ByHost,
    /// The hub is shutting down.
    #[error("the server is shutting down")]
    ShuttingDown,
    /// One of the host's checks has turned it away, for this reason.
    #[error("{0}")]
    Refused(String),
}

impl Closed {
    /// The code and the reason for the WebSocket's close frame, cut to fit one.
    pub fn close_frame(&self) -> (u16, String) {
        let code = match self {
            Self::ShuttingDown => 1001,
            Self::Dismissed(_) | Self::JoinTimeout | Self::Refused(_) => 1008,
            _ => 1013,
        };
        let mut reason = self.to_string();
        // A control frame holds 125 bytes, of which the code takes two.
        reason.truncate(reason.floor_char_boundary(123));
        (code, reason)
    }
}

impl Connection {
    pub(super) fn new(
        hub: &Arc<Shared>,
        chat: ChatFormat,
        visitor: Visitor,
    ) -> Result<Self, Closed> {
        if hub.registry.is_stopping() {
            return Err(Closed::ShuttingDown);
        }
        let admit = |count| (count < hub.config.max_connections).then_some(count + 1);
        hub.connections
            .fetch_update(Relaxed, Relaxed, admit)
            .map_err(|_| Closed::TooManyConnections)?;
        // Ids start at 1 and skip 0 when they wrap, which leaves 0 for the host's own edits.
        let id = ViewerId(hub.last_id.fetch_add(1, Relaxed) % u32::MAX + 1);
        let mailbox = Arc::default();
        let connection = Self {
            id,
            gate: Gate::new(hub, &mailbox, chat),
            mailbox,
            world: OnceLock::new(),
            handed_out: AtomicUsize::new(0),
            hub: Arc::clone(hub),
        };
        connection.gate.greet(id, visitor);
        Ok(connection)
    }

    /// The player's id, which is never 0.
    pub fn id(&self) -> ViewerId {
        self.id
    }

    /// Takes a binary message from the client. This waits while the world opens or is busy, so
    /// that no message is dropped and a client that sends too fast is slowed.
    ///
    /// # Errors
    /// If the connection has ended.
    pub async fn handle_binary(&self, message: &[u8]) -> Result<(), Closed> {
        loop {
            self.unpaused().await?;
            let Some(world) = self.world.get() else {
                // Boxed, so that each later message does not carry the state of a join.
                let joined = Box::pin(self.join(message)).await;
                joined.inspect_err(|reason| self.mailbox.close(reason.clone()))?;
                return self.unpaused().await;
            };
            let handled = world.when_free(&self.hub, |state, now| {
                let room = &mut state.open()?.room;
                let busy = room.handle_binary(self.id, message, now) == Err(RequestError::Busy);
                // Pausing under the world's lock means that the call to resume cannot be missed.
                if busy {
                    self.mailbox.update(|contents| contents.paused = true);
                }
                Some(busy)
            });
            let busy = handled.await;
            if busy != Some(true) {
                return self.unpaused().await;
            }
        }
    }

    /// Takes a text message from the client. Text before the join is ignored, unless it is the
    /// [token](super::HubConfig::on_token) that was asked for.
    ///
    /// # Errors
    /// If the connection has ended.
    pub async fn handle_text(&self, message: &str) -> Result<(), Closed> {
        self.unpaused().await?;
        match self.world.get() {
            Some(world) => {
                let handled = world.when_free(&self.hub, |state, now| {
                    state
                        .open()
                        .into_iter()
                        .for_each(|open| open.room.handle_text(self.id, message, now));
                });
                handled.await;
            }
            None => Box::pin(self.gate.handle_text(message)).await?,
        }
        self.unpaused().await
    }

    /// Waits for messages to send, in order. Calling it again says that those have been written,
    /// so no more are built than the client takes. Dropping the future loses nothing.
    ///
    /// Its waker is called with no world locked, so it may poll again and write there and then.
    ///
    /// # Errors
    /// If the connection has ended, and nothing is left to send.
    pub async fn outgoing(&self) -> Result<Vec<Message>, Closed> {
        self.handle_sent(usize::MAX);
        let messages = self.mailbox.wait(|contents| match contents.messages.is_empty() {
            true => contents.closed.clone().map(Err),
            false => Some(Ok(std::mem::take(&mut contents.messages))),
        });
        let messages = messages.await?;
        self.handed_out.store(messages.iter().map(|message| message.bytes().len()).sum(), Relaxed);
        Ok(messages)
    }

    /// Reports that the socket has taken `bytes` more of what [`outgoing`](Self::outgoing) last
    /// gave. This is optional. Without it, a client that needs longer than the
    /// [stall timeout](crate::batcher::BatcherConfig::stall_timeout) for all of that is closed,
    /// though it is still reading.
    pub fn handle_sent(&self, bytes: usize) {
        let left = self.handed_out.update(Relaxed, Relaxed, |left| left.saturating_sub(bytes));
        if let (bytes @ 1.., Some(world), id) = (bytes.min(left), self.world.get(), self.id)
            && self.mailbox.add_sent(bytes)
        {
            world.soon(&self.hub, move |state, now| state.collect_sent(id, now));
        }
    }

    /// Waits until the connection has ended. A client that has stalled leaves both loops stuck on
    /// its socket, so close the socket when this returns.
    pub async fn closed(&self) -> Closed {
        self.mailbox.wait(|contents| contents.closed.clone()).await
    }

    /// Ends the connection: the player leaves, and whatever waits on it returns. Dropping it does
    /// the same. A host on threads calls this when one loop ends, to free the other.
    pub fn close(&self) {
        self.mailbox.close(Closed::ByHost);
        self.gate.close();
        if let Some(world) = self.world.get() {
            world.leave(&self.hub, self.id);
        }
    }

    async fn unpaused(&self) -> Result<(), Closed> {
        self.mailbox
            .wait(|contents| {
                contents
                    .closed
                    .clone()
                    .map(Err)
                    .or((!contents.paused && contents.tasks == 0).then_some(Ok(())))
            })
            .await
    }

    async fn join(&self, message: &[u8]) -> Result<(), Closed> {
        let enter = |name, session| {
            self.mailbox.update(|contents| contents.paused = true);
            self.hub.admit(name, Guest::Player(session, Arc::clone(&self.mailbox)), &self.world)
        };
        self.gate.handle_join(message, enter).await
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.close();
        self.hub.connections.fetch_sub(1, Relaxed);
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").field("id", &self.id).finish_non_exhaustive()
    }
}

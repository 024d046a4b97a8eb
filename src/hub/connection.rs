use std::fmt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use super::error::Closed;
use super::gate::Gate;
use super::guests::Guest;
use super::mailbox::Mailbox;
use super::registry::Registry;
use super::world::HostedWorld;
use crate::batcher::RequestError;
use crate::codec::{ChatFormat, Message};
use crate::hook::ViewerId;
use crate::session::Visitor;

/// One client, from the opening of its WebSocket until this is dropped.
///
/// Run two loops side by side. One passes each message from the socket to
/// [`handle_binary`](Self::handle_binary) or [`handle_text`](Self::handle_text), and reads on only
/// when that has returned. The other writes out what [`outgoing`](Self::outgoing) gives. Have the
/// socket refuse messages over [`MAX_CLIENT_MESSAGE_BYTES`](crate::codec::MAX_CLIENT_MESSAGE_BYTES).
pub struct Connection {
    hub: Arc<Registry>,
    id: ViewerId,
    mailbox: Arc<Mailbox>,
    gate: Gate,
    world: OnceLock<Arc<HostedWorld>>,
    /// What `outgoing` last gave, in bytes, less those reported as sent.
    handed_out: AtomicUsize,
}

impl Connection {
    pub(super) fn new(
        hub: &Arc<Registry>,
        chat: ChatFormat,
        visitor: Visitor,
    ) -> Result<Self, Closed> {
        let id = hub.count_connection()?;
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
            let handled = world.when_free(|state, now| {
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

    /// Takes a text message from the client: a line of chat or a command, with its final newline.
    /// Text before the join is ignored, unless a [token](super::HubConfig::on_token) was asked for.
    ///
    /// # Errors
    /// If the connection has ended.
    pub async fn handle_text(&self, message: &str) -> Result<(), Closed> {
        self.unpaused().await?;
        match self.world.get() {
            Some(world) => {
                let handled = world.when_free(|state, now| {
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
            world.soon(move |state, now| state.collect_sent(id, now));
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
            world.leave(self.id);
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
            self.hub.admit(name, |world| {
                _ = self.world.set(Arc::clone(world));
                Guest::Player(session, Arc::clone(&self.mailbox))
            })
        };
        self.gate.handle_join(message, enter).await
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.close();
        self.hub.forget_connection();
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").field("id", &self.id).finish_non_exhaustive()
    }
}

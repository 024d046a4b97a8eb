//! A connection's way from its first byte to its world: the host's checks, the token and the join.

use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::config::VisitorCheck;
use super::error::Closed;
use super::mailbox::Mailbox;
use super::registry::Registry;
use super::timers::{Alarm, AlarmId};
use crate::canvas::WorldName;
use crate::codec::{
    CaptchaState, ChatFormat, ClientText, Codec, Message, Phase, ServerPacket, ServerText,
};
use crate::hook::ViewerId;
use crate::session::{Dismissal, Session, Visitor, encode_text};

pub(super) struct Gate {
    hub: Arc<Registry>,
    mailbox: Arc<Mailbox>,
    chat: ChatFormat,
    /// `None` once the connection has passed, or has ended.
    applicant: Mutex<Option<Applicant>>,
}

struct Applicant {
    session: Session,
    needs_token: bool,
    alarm: AlarmId,
}

impl Gate {
    pub(super) fn new(hub: &Arc<Registry>, mailbox: &Arc<Mailbox>, chat: ChatFormat) -> Self {
        Self {
            hub: Arc::clone(hub),
            mailbox: Arc::clone(mailbox),
            chat,
            applicant: Mutex::new(None),
        }
    }

    pub(super) fn greet(&self, id: ViewerId, mut visitor: Visitor) {
        let config = &self.hub.config;
        if let Err(reason) =
            config.callbacks.on_connect.iter().try_for_each(|check| check(&mut visitor))
        {
            return drop(self.refuse(reason));
        }
        let needs_token = !config.callbacks.on_token.is_empty() && !visitor.skips_token;
        let (state, time) = match needs_token {
            true => (CaptchaState::Waiting, config.token_timeout),
            false => (CaptchaState::Ok, config.join_timeout),
        };
        let mut session = Session::new(id, self.chat, &config.session);
        *session.visitor_mut() = visitor;
        *self.applicant.lock() = Some(Applicant { session, needs_token, alarm: self.allow(time) });
        self.announce(state);
    }

    /// Text before the join is a token, if one is awaited, and is otherwise ignored.
    pub(super) async fn handle_text(&self, message: &str) -> Result<(), Closed> {
        let visitor = match &mut *self.applicant.lock() {
            Some(Applicant { session, needs_token: true, .. }) => session.visitor_mut().clone(),
            _ => return Ok(()),
        };
        let Ok(ClientText::Captcha(token)) =
            Codec::default().decode_client_text(message, Phase::Joining)
        else {
            return Err(self.refuse(NO_TOKEN.into()));
        };
        self.announce(CaptchaState::Verifying);
        let verdict =
            self.check(&self.hub.config.callbacks.on_token, visitor, token.to_owned()).await?;
        let visitor = verdict.map_err(|reason| {
            self.announce(CaptchaState::Invalid);
            self.refuse(reason)
        })?;
        if let Some(applicant) = &mut *self.applicant.lock() {
            (*applicant.session.visitor_mut(), applicant.needs_token) = (visitor, false);
            let alarm = self.allow(self.hub.config.join_timeout);
            self.hub.services.timers.cancel(std::mem::replace(&mut applicant.alarm, alarm));
            self.announce(CaptchaState::Ok);
        }
        Ok(())
    }

    /// Checks a join, and lets it `enter`, which [`close`](Self::close) waits for.
    pub(super) async fn handle_join(
        &self,
        message: &[u8],
        enter: impl FnOnce(WorldName, Session) -> Result<(), Closed>,
    ) -> Result<(), Closed> {
        let (name, visitor) = match &mut *self.applicant.lock() {
            Some(Applicant { needs_token: true, .. }) => return Err(self.refuse(NO_TOKEN.into())),
            Some(Applicant { session, .. }) => {
                (session.handle_join(message), session.visitor_mut().clone())
            }
            None => return Ok(()),
        };
        let name = name.map_err(|error| Closed::Dismissed(Dismissal::BadMessage(error)))?;
        let verdict = self.check(&self.hub.config.callbacks.on_join, visitor, name).await?;
        let visitor = verdict.map_err(|reason| self.refuse(reason))?;
        let mut applicant = self.applicant.lock();
        let Some(Applicant { mut session, alarm, .. }) = applicant.take() else { return Ok(()) };
        self.hub.services.timers.cancel(alarm);
        *session.visitor_mut() = visitor;
        enter(name, session)
    }

    /// After this, a join on another thread is either over or will never begin.
    pub(super) fn close(&self) {
        if let Some(applicant) = self.applicant.lock().take() {
            self.hub.services.timers.cancel(applicant.alarm);
        }
    }

    /// Runs the host's checks in turn, unless the connection ends first.
    async fn check<T: Clone>(
        &self,
        checks: &[Arc<VisitorCheck<T>>],
        mut visitor: Visitor,
        subject: T,
    ) -> Result<Result<Visitor, String>, Closed> {
        for check in checks {
            let mut verdict = check(visitor, subject.clone());
            let mut closed = std::pin::pin!(self.mailbox.wait(|contents| contents.closed.clone()));
            let either = std::future::poll_fn(|context| match closed.as_mut().poll(context) {
                Poll::Ready(reason) => Poll::Ready(Err(reason)),
                Poll::Pending => verdict.as_mut().poll(context).map(Ok),
            });
            visitor = match either.await? {
                Ok(visitor) => visitor,
                refusal => return Ok(refusal),
            };
        }
        Ok(Ok(visitor))
    }

    fn allow(&self, time: Duration) -> AlarmId {
        self.hub.services.timers.set(Instant::now() + time, Alarm::Join(Arc::clone(&self.mailbox)))
    }

    fn announce(&self, state: CaptchaState) {
        self.mailbox.send([Message::Binary(ServerPacket::Captcha(state).to_bytes())]);
    }

    fn refuse(&self, reason: String) -> Closed {
        self.mailbox.send(encode_text(&ServerText::Error(reason.as_str().into()), self.chat));
        let closed = Closed::Refused(reason);
        self.mailbox.close(closed.clone());
        closed
    }
}

const NO_TOKEN: &str = "this server needs a token first";

//! The ways in which a server is asked to stop.

use std::io;

/// Catches SIGINT, SIGTERM and SIGHUP from now on, and returns a future that waits for any.
#[cfg(unix)]
pub fn stop() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut signals = vec![signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?];
    // `nohup` asks a program to outlive its terminal by starting it with SIGHUP ignored.
    if !is_ignored(libc::SIGHUP) {
        signals.push(signal(SignalKind::hangup())?);
    }
    Ok(async move {
        let caught = signals.iter_mut().map(|signal| Box::pin(signal.recv()));
        futures_util::future::select_all(caught).await;
    })
}

#[cfg(unix)]
#[allow(unsafe_code, reason = "no safe call reads a signal's disposition")]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`. Given no new action, the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Catches Ctrl-C, Ctrl-Break, the closing of the console and a shutdown from now on, and returns
/// a future that waits for any.
#[cfg(windows)]
pub fn stop() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close, ctrl_shutdown};

    let mut signals = (ctrl_c()?, ctrl_break()?, ctrl_close()?, ctrl_shutdown()?);
    Ok(async move {
        tokio::select! {
            _ = signals.0.recv() => {}
            _ = signals.1.recv() => {}
            _ = signals.2.recv() => {}
            _ = signals.3.recv() => {}
        }
    })
}

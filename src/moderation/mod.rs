//! Commands, passwords, bans and limits for a public server.

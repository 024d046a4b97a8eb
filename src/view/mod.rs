//! The client's half: what to ask for, and what has arrived.

//! Minecraft 1.7 columns, packets and sender.

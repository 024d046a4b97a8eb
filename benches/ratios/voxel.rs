//! Shared compression beside compressing for each player.

pub fn run(_: &mut crate::Table) {
    unimplemented!()
}

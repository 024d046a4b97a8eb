//! The store beside LMDB and redb, and at scale.

pub fn run(_: &[crate::World], _: &mut crate::Table) {
    unimplemented!()
}

use std::ops::AddAssign;

macro_rules! stats {
    (counters { $(#[doc = $counter_doc:literal] $counter:ident,)* } gauges { $(#[doc = $gauge_doc:literal] $gauge:ident,)* }) => {
        /// What a world has done so far, and how it stands. Adding gives the figures of several.
        #[derive(Clone, Debug, Default, PartialEq)]
        #[non_exhaustive]
        pub struct Stats {
            $(#[doc = $counter_doc] pub $counter: u64,)*
            $(#[doc = $gauge_doc] pub $gauge: u64,)*
        }

        impl AddAssign for Stats {
            fn add_assign(&mut self, other: Self) {
                $(self.$counter += other.$counter;)*
                $(self.$gauge += other.$gauge;)*
            }
        }

        impl Stats {
            /// The name, description and value of each figure that only grows.
            pub fn counters(&self) -> impl Iterator<Item = (&'static str, &'static str, u64)> + use<> {
                [$((stringify!($counter), $counter_doc.trim(), self.$counter)),*].into_iter()
            }

            /// The name, description and value of each figure that describes the present.
            pub fn gauges(&self) -> impl Iterator<Item = (&'static str, &'static str, u64)> + use<> {
                [$((stringify!($gauge), $gauge_doc.trim(), self.$gauge)),*].into_iter()
            }

            /// What remains of a world that has closed.
            pub(crate) fn without_gauges(self) -> Self {
                Self { $($gauge: 0,)* ..self }
            }
        }
    };
}

stats! {
    counters {
        /// Regions and tiles that were cached when a request named them.
        cache_hits,
        /// Regions and tiles that were not cached when a request named them.
        cache_misses,
        /// Regions asked of the store.
        region_loads,
        /// Tiles asked of the store.
        tile_loads,
        /// Loads of a region or tile that failed.
        load_failures,
        /// Saves that succeeded.
        saves,
        /// Saves that failed.
        save_failures,
        /// Edits that changed the world.
        edits,
        /// Edits that were refused.
        edits_refused,
        /// Messages for viewers.
        messages,
        /// Bytes in messages for viewers.
        message_bytes,
        /// Viewers closed for stalling or falling behind.
        slow_viewers_closed,
    }
    gauges {
        /// Viewers present.
        viewers,
        /// Viewers whose window is full.
        slow_viewers,
        /// Memory held by cached regions and tiles.
        cache_bytes,
        /// Accepted edits that are not durable yet.
        unsaved_edits,
    }
}

//! The limit on distinct regions in a period.

use std::collections::HashSet;
use std::time::Duration;

use chunkwire::view::{Detail, ViewConfig};

use crate::model::{Link, area};

const PERIOD: Duration = Duration::from_secs(5);

#[test]
fn no_period_holds_too_many_regions_and_none_is_wasted() {
    for detail in [Detail::Chunks, Detail::Tiles] {
        let config = ViewConfig::default().region_rate(7, PERIOD);
        let mut link = Link::looking(config, area(-80, -80, 160, 160), detail);
        let start = link.now;
        let history = link.settle();
        let times: HashSet<_> = history.iter().map(|&(time, _)| time).collect();
        for from in times {
            let within = history.iter().filter(|(time, _)| (from..from + PERIOD).contains(time));
            assert!(within.map(|(_, asked)| asked.region()).collect::<HashSet<_>>().len() <= 7);
        }
        assert_eq!(link.now - start, PERIOD * (100_u32.div_ceil(7) - 1));
    }
}

#[test]
fn the_limit_carries_over_to_the_next_view_and_spares_regions_already_counted() {
    let config = ViewConfig::default().region_rate(2, PERIOD);
    let mut link = Link::looking(config, area(0, 0, 32, 1), Detail::Chunks);
    let start = link.now;
    link.settle();
    link.now += Duration::from_secs(1);
    link.loader.set_area(area(0, 1, 32, 1), Detail::Chunks).unwrap();
    assert_eq!((link.poll().concat().len(), link.loader.poll_deadline()), (32, None));
    link.loader.set_area(area(0, 16, 32, 1), Detail::Chunks).unwrap();
    assert_eq!(link.settle()[0].0 - start, Duration::from_secs(6));
}

//! The power fails after each change to the disk, also during recovery from the last failure.

use super::driver::Driver;
use super::runs;

#[test]
fn every_save_that_returned_survives_and_none_is_half_there() {
    let mut states = 0;
    for seed in 0..runs(28) {
        let mut driver = Driver::new(seed);
        let mut rng = driver.rng.fork();
        for step in 0..40 {
            let mut moments = driver.step();
            for (index, moment) in moments.iter().enumerate() {
                moment.check_power_loss(&mut rng, &|| format!("seed {seed}, {step}.{index}"));
            }
            states += moments.len();
            if rng.usize(..5) == 0 {
                driver.restart_from(moments.swap_remove(rng.usize(..moments.len())));
            }
        }
        driver.finish();
    }
    println!("{states} crash states");
    assert!(states >= 10_000, "only {states} crash states were checked");
}

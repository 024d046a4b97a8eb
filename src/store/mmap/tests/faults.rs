//! Each operation on the disk fails in turn, in each way.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::driver::Driver;
use super::runs;
use super::sim::{Fault, Operation};

const STEPS: usize = 16;
/// How many steps are followed after the one with the fault.
const STEPS_AFTER: usize = 3;

#[test]
fn a_failed_operation_loses_nothing_and_saving_resumes() {
    let (mut failed, mut reported, mut cases) = (BTreeSet::new(), 0, 0);
    for seed in 0..runs(3) {
        let mut driver = Driver::new(seed);
        let of_step = |step| {
            driver.step();
            let operations = std::mem::take(&mut driver.disk.0.lock().operations);
            operations.into_iter().enumerate().map(move |operation| (step, operation))
        };
        for (step, (number, operation)) in (0..STEPS).flat_map(of_step) {
            let faults: &[_] = match operation {
                Operation::Read => &[Fault::Refused],
                Operation::Create | Operation::Write => {
                    &[Fault::Refused, Fault::Partial, Fault::Full]
                }
                _ => &[Fault::Refused, Fault::Partial],
            };
            for &fault in faults {
                reported += usize::from(run(seed, step, number, fault) > 0);
                cases += 1;
            }
            failed.insert(operation);
        }
    }
    println!("{cases} faults, of which {reported} reached the caller");
    assert_eq!(failed.len(), 7, "every kind of operation should have failed: {failed:?}");
    assert!(reported > cases / 3);
}

/// Fails operation `number` of a step, and gives the number of calls that failed.
fn run(seed: u64, step: usize, number: usize, fault: Fault) -> usize {
    let mut driver = Driver::after(seed, step);
    let place = driver.disk.0.lock().operations.len() + number;
    driver.disk.0.lock().fault = Some((place, fault));
    driver.step();
    assert!(driver.disk.0.lock().operations.len() > place, "the step has gone another way");
    let mut rng = Rng::with_seed((step << 16 | number) as u64);
    // What follows the fault differs from case to case: a save, a kill, a close.
    driver.rng = rng.fork();
    let context = || format!("seed {seed}, {fault:?} at operation {number} of step {step}");
    for _ in 0..STEPS_AFTER {
        driver.moment().check_power_loss(&mut rng, &context);
        let moments = driver.step();
        moments[rng.usize(..moments.len())].check_power_loss(&mut rng, &context);
    }
    let failures = driver.failures;
    driver.disk.0.lock().is_full = false;
    driver.finish();
    failures
}

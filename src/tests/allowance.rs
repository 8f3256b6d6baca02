//! How long scripts may stop the server.

use std::time::Duration;

use crate::engine::allowance::Allowance;

#[test]
fn a_ledger_that_never_answers_takes_a_tenth_of_the_time() {
    let (timeout, mut allowance) = (Duration::from_secs(1), Allowance::default());
    let (mut now, mut wasted) = (Duration::ZERO, Duration::ZERO);
    while now < Duration::from_secs(100) {
        allowance.begin_turn();
        let wait = allowance.left(timeout, now);
        allowance.note_wait(wait);
        allowance.note_wasted(wait, now + wait);
        wasted += wait;
        now += wait + Duration::from_millis(1);
    }
    assert_eq!(wasted, Duration::from_secs(10));
}

//! Checks how long scripts may make the whole server wait for the ledger.

use std::time::Duration;

use crate::engine::wait_budget::WaitBudget;

#[test]
fn a_ledger_that_never_answers_takes_a_tenth_of_the_time() {
    let (timeout, mut wait_budget) = (Duration::from_secs(1), WaitBudget::default());
    let (mut now, mut wasted) = (Duration::ZERO, Duration::ZERO);
    while now < Duration::from_secs(100) {
        wait_budget.begin_turn();
        let wait = wait_budget.left(timeout, now);
        wait_budget.note_wait(wait);
        wait_budget.note_wasted(wait, now + wait);
        wasted += wait;
        now += wait + Duration::from_millis(1);
    }
    assert_eq!(wasted, Duration::from_secs(10));
}

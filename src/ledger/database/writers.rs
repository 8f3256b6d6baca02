//! Checks that only one of the URL's hosts takes writes.
//!
//! A replica of MySQL or MariaDB is writable by default. Suppose that the database's primary restarts, and one idgen
//! server switches to the replica. That idgen server would stay there, and reserve the same IDs as the idgen servers
//! that have gone back to the primary.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::failure::Failure;
use super::system::{DatabaseServer, System};
use super::tasks;

const LOOK_PAUSE: Duration = Duration::from_secs(10);
/// The pause while several hosts take writes, so that IDs are issued again soon after the operator has fixed that.
const SHORT_LOOK_PAUSE: Duration = Duration::from_secs(1);
/// How long the first reservation waits for hosts that do not answer.
const FIRST_LOOK_TIME: Duration = Duration::from_millis(400);
const POLL: Duration = Duration::from_millis(2);

#[derive(Default)]
pub struct Writers {
    /// Each host that counts as writable, with the server that it leads to.
    writable: RefCell<BTreeMap<usize, String>>,
    /// Whether the first reservation no longer has to wait.
    has_looked: Cell<bool>,
}

impl Writers {
    pub async fn keep_looking<S: System>(&self, address: &S::Address) {
        let give_up_waiting = async {
            S::sleep(FIRST_LOOK_TIME).await;
            self.has_looked.set(true);
        };
        tasks::alongside(self.look::<S>(address), give_up_waiting).await;
        self.has_looked.set(true);
        while is_checked::<S>(address) {
            S::sleep(if self.are_several() {
                SHORT_LOOK_PAUSE
            } else {
                LOOK_PAUSE
            })
            .await;
            self.look::<S>(address).await;
        }
    }

    pub async fn wait_for_first_look<S: System>(&self) {
        while !self.has_looked.get() {
            S::sleep(POLL).await;
        }
    }

    /// Looks at every host at once.
    pub async fn look<S: System>(&self, address: &S::Address) {
        if !is_checked::<S>(address) {
            return;
        }
        self.begin_look();
        let look_at = async |host| {
            // Other idgen servers may still reach a host that does not answer here, so the host stays as it was last
            // seen.
            if let Ok(server) = S::step(S::look_at_host(address, host)).await {
                self.note(host, server);
            }
        };
        tasks::all((0..S::hosts(address)).map(&look_at)).await;
    }

    pub fn check<S: System>(&self, address: &S::Address) -> Result<(), Failure> {
        if !self.are_several() {
            return Ok(());
        }
        let writable = self.writable.borrow();
        let hosts: Vec<_> = writable
            .keys()
            .map(|&host| S::host_name(address, host))
            .collect();
        Err(format!(
            "the hosts {} are different servers that take writes, so two idgen servers could reserve the same \
             IDs. Make every database replica read-only (read_only = ON in MySQL and MariaDB, \
             default_transaction_read_only = on in PostgreSQL), or list only the database's primary in \
             ledger-url. For a cluster such as Galera, add accept_several_writers=true to ledger-url",
            hosts.join(" and ")
        )
        .into())
    }

    /// In a failover one host is writable, and later another. So hosts conflict only if they are writable in the same
    /// look. Once they conflict, they are remembered until they are seen read-only.
    fn begin_look(&self) {
        if !self.are_several() {
            self.writable.take();
        }
    }

    fn note(&self, host: usize, server: DatabaseServer) {
        let mut writable = self.writable.borrow_mut();
        if server.is_writable {
            writable.insert(host, server.instance);
        } else {
            writable.remove(&host);
        }
    }

    fn are_several(&self) -> bool {
        self.writable
            .borrow()
            .values()
            .collect::<BTreeSet<_>>()
            .len()
            > 1
    }
}

fn is_checked<S: System>(address: &S::Address) -> bool {
    S::hosts(address) > 1 && !S::accepts_several_writers(address)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A look has a letter for each host: the server's name, in capitals if it is writable, or `-` for no answer.
    fn refusals(looks: &[&str]) -> Vec<bool> {
        let writers = Writers::default();
        let refuses_after = |look: &&str| {
            writers.begin_look();
            for (host, letter) in look.chars().enumerate().filter(|it| it.1 != '-') {
                let server = DatabaseServer {
                    instance: letter.to_lowercase().to_string(),
                    is_writable: letter.is_uppercase(),
                };
                writers.note(host, server);
            }
            writers.are_several()
        };
        looks.iter().map(refuses_after).collect()
    }

    #[test]
    fn a_failover_and_two_ways_to_one_server_are_accepted() {
        assert_eq!(refusals(&["Ab", "-b", "-B", "aB", "BB"]), [false; 5]);
    }

    #[test]
    fn two_writers_are_refused_until_all_but_one_are_seen_read_only() {
        let looks = ["AB-", "-B-", "-BC", "aB-", "aBc", "-B-"];
        assert_eq!(refusals(&looks), [true, true, true, true, false, false]);
    }
}

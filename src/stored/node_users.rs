//! Which ledger files have issued IDs under which node ID.
//! Frozen: the order of these fields and variants is the stored format.
//!
//! A promoted replica may issue under its own node ID, because no other server has used that node ID. But suppose that
//! the replica has issued under that node ID before, and has lost its disk since. Its new ledger file does not know
//! those IDs. The other servers remember that another file has used the node ID, and tell the replica.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::identity::LedgerId;

const MAX_NODES: usize = 1024;

/// For each node ID, the lineage of the one ledger file that has used it, or `None` if several files have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeUsers(BTreeMap<u64, Option<LedgerId>>);

impl NodeUsers {
    pub fn add(&mut self, node: u64, lineage: LedgerId) {
        self.merge_one(node, Some(lineage));
    }

    pub fn merge(&mut self, other: &Self) {
        for (&node, &user) in &other.0 {
            self.merge_one(node, user);
        }
    }

    /// True if no file but the one with this `lineage` is known to have used the node ID.
    pub fn is_only_user(&self, node: u64, lineage: LedgerId) -> bool {
        match self.0.get(&node) {
            Some(&user) => user == Some(lineage),
            // A full map may have had no room for this node ID.
            None => self.0.len() < MAX_NODES,
        }
    }

    fn merge_one(&mut self, node: u64, user: Option<LedgerId>) {
        if let Some(known) = self.0.get_mut(&node) {
            known.take_if(|known| Some(*known) != user);
        } else if self.0.len() < MAX_NODES {
            self.0.insert(node, user);
        }
    }
}

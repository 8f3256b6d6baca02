//! Which ledger files have issued IDs under which node ID. Frozen: the order of these fields is the format.
//!
//! A promoted replica may issue under its own node ID, because no other server has used that. But suppose that it has
//! issued under that ID before, and has lost its disk since. Then its new file does not know those IDs. The other
//! servers remember that another file has used the node ID, and tell it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::identity::LedgerId;

const MAX_NODES: usize = 1024;

/// By node ID, the lineage of the one file that has used it, or `None` if several have.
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

    /// Whether no other file is known to have used the node ID.
    pub fn is_only_user(&self, node: u64, lineage: LedgerId) -> bool {
        match self.0.get(&node) {
            Some(&user) => user == Some(lineage),
            // A full list may have left it out.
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

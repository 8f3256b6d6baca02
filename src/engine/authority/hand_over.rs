//! A replica's proof that a FAILOVER has left it with all that its primary knew. With the file, only that
//! passes the right to issue on.

/// The words of `PSYNC id offset FAILOVER`, by which a primary that has become a replica promotes this server.
#[derive(Clone, Debug)]
pub struct FailoverRequest {
    pub replication_id: String,
    pub offset: u64,
}

#[derive(Default)]
pub struct HandOver {
    /// Whether this replica has taken every record since a roll call began, or since it loaded a whole RDB.
    is_whole: bool,
    /// The replication ID of the primary whose whole roll call it has taken, and every record since.
    voucher: Option<String>,
}

impl HandOver {
    pub fn begin_roll_call(&mut self) {
        self.is_whole = true;
    }

    /// For the header of an RDB. If the stream goes on from a whole one, no roll call is needed.
    pub fn note_snapshot(&mut self, is_whole: bool) {
        self.is_whole |= is_whole;
    }

    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    pub fn end_roll_call(&mut self, replication_id: String) {
        if self.is_whole {
            self.voucher = Some(replication_id);
        }
    }

    pub fn has_voucher(&self) -> bool {
        self.voucher.is_some()
    }

    pub fn is_vouched_for_by(&self, replication_id: &str) -> bool {
        self.voucher.as_deref() == Some(replication_id)
    }

    /// This replica has missed a record, or its primary has no right to pass on.
    pub fn void(&mut self) {
        *self = Self::default();
    }

    /// FAILOVER FORCE can leave the replica's `own_offset` behind.
    pub fn is_complete(&self, request: &FailoverRequest, own_offset: u64) -> bool {
        self.is_vouched_for_by(&request.replication_id) && request.offset == own_offset + 1
    }
}

//! A replica's proof that a FAILOVER has left it with every record that its primary had. With local ledgers, a promoted
//! replica that lacks this proof is in doubt.
//!
//! `background/replicas.rs` has the primary's side, and explains the record sync.

/// The arguments of `PSYNC id offset FAILOVER`. In a FAILOVER, the old primary sends that command to promote this
/// server.
#[derive(Clone, Debug)]
pub struct FailoverRequest {
    pub replication_id: String,
    pub offset: u64,
}

#[derive(Default)]
pub struct HandOver {
    /// Whether this replica has received every record since a record sync began, or since it loaded a complete RDB.
    has_all_records: bool,
    /// The replication ID in the primary's sync-complete marker. Set only while this replica has missed no record.
    sync_marker: Option<String>,
}

impl HandOver {
    pub fn begin_record_sync(&mut self) {
        self.has_all_records = true;
    }

    /// Notes what the header of an RDB says. A replica that loads an RDB with every record, and follows the stream from
    /// there, needs no record sync.
    pub fn note_snapshot(&mut self, has_all_records: bool) {
        self.has_all_records |= has_all_records;
    }

    pub fn has_all_records(&self) -> bool {
        self.has_all_records
    }

    pub fn end_record_sync(&mut self, replication_id: String) {
        if self.has_all_records {
            self.sync_marker = Some(replication_id);
        }
    }

    pub fn has_sync_marker(&self) -> bool {
        self.sync_marker.is_some()
    }

    pub fn has_sync_marker_of(&self, replication_id: &str) -> bool {
        self.sync_marker.as_deref() == Some(replication_id)
    }

    /// Discards the proof, because this replica may have missed a record, or its primary has no authority to hand over.
    pub fn void(&mut self) {
        *self = Self::default();
    }

    /// Whether this replica has all that the old primary had. The offsets are compared because FAILOVER FORCE promotes
    /// a replica that has not caught up. PSYNC names the first byte that its sender lacks, hence the `+ 1`.
    pub fn is_complete(&self, request: &FailoverRequest, own_offset: u64) -> bool {
        self.has_sync_marker_of(&request.replication_id) && request.offset == own_offset + 1
    }
}

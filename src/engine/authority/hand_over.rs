//! A replica's proof that a FAILOVER has left it with all that its primary knew. With the file, only that
//! passes the authority to issue on.

/// The words of `PSYNC id offset FAILOVER`, by which a primary that has become a replica promotes this server.
#[derive(Clone, Debug)]
pub struct FailoverRequest {
    pub replication_id: String,
    pub offset: u64,
}

#[derive(Default)]
pub struct HandOver {
    /// Whether this replica has taken every record since a record sync began, or since it loaded a whole RDB.
    has_all_records: bool,
    /// The replication ID of the primary whose whole record sync it has taken, and every record since.
    sync_marker: Option<String>,
}

impl HandOver {
    pub fn begin_record_sync(&mut self) {
        self.has_all_records = true;
    }

    /// For the header of an RDB. If the stream goes on from a whole one, no record sync is needed.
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

    /// This replica has missed a record, or its primary has no right to pass on.
    pub fn void(&mut self) {
        *self = Self::default();
    }

    /// FAILOVER FORCE can leave the replica's `own_offset` behind.
    pub fn is_complete(&self, request: &FailoverRequest, own_offset: u64) -> bool {
        self.has_sync_marker_of(&request.replication_id) && request.offset == own_offset + 1
    }
}

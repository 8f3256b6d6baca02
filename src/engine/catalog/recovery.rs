//! `idgen-cli recover`: a promoted replica takes every record from the local ledger of its former primary.
//!
//! The replica is in doubt because that ledger may know IDs which never reached it. Once it has merged all of that
//! ledger's records, it knows them too, and may resume. The tool only carries pages from one server to the other. The
//! promoted replica itself checks that they come from the right ledger, and that none is missing.

use super::records::Records;
use crate::engine::authority::{Authority, Doubt};
use crate::engine::context::Context;
use crate::id::error::{Result, invalid, require};
use crate::stored::message::KeyEffect;
use crate::stored::name::Name;
use crate::stored::persistent_state::{Evidence, UsedLedger};
use crate::stored::record::{Origin, Record};
use crate::stored::recovery::{RecordPage, Sender};

/// A page ends after so many names or bytes, so that neither server stalls.
const PAGE_NAMES: usize = if cfg!(test) { 5 } else { 250 };
const PAGE_BYTES: usize = 256 << 10;

pub struct Recovery {
    process: u64,
    /// The sender of the pages that have been merged, and the index at which its next page has to start.
    expected: Option<(Sender, u64)>,
}

impl Recovery {
    /// `process` is a random number, by which the receiver notices that the sender has restarted between two pages.
    pub fn new(process: u64) -> Self {
        Self {
            process,
            expected: None,
        }
    }

    /// On the former primary: a page of its records, from the name with the index `start` on.
    pub fn page(&self, start: usize, records: &Records, authority: &Authority) -> RecordPage {
        let names = records.names();
        let mut page = RecordPage {
            sender: Sender {
                process: self.process,
                is_replica: authority.is_replica(),
                file: authority.file_version(),
                used_ledgers: authority.used_ledgers().to_vec(),
            },
            start: start as u64,
            end: start as u64,
            is_last: false,
            records: Vec::new(),
        };
        let mut bytes = 0;
        for index in names.indexes_from(start).take(PAGE_NAMES) {
            page.end += 1;
            if names.summary(index).is_in_use() {
                let packed = names.packed(index);
                bytes += packed.bytes();
                page.records
                    .push((packed.name_bytes().into(), packed.record_bytes().into()));
            }
            if bytes >= PAGE_BYTES {
                break;
            }
        }
        page.is_last = page.end >= names.len() as u64;
        page
    }

    /// On the promoted replica. After the last page the caller may end the doubt.
    pub fn merge(
        &mut self,
        page: &RecordPage,
        records: &mut Records,
        cx: &mut Context,
    ) -> Result<()> {
        check_sender(&page.sender, cx.authority)?;
        let follows_last_page = self.expected.take() == Some((page.sender.clone(), page.start));
        require!(
            page.start == 0 || follows_last_page,
            "one of the two servers has restarted or changed its role during the recovery, or another recovery is \
             running. This server is still in doubt. Run idgen-cli recover again"
        );
        for (name, record) in &page.records {
            let name =
                Name::from_bytes(name).ok_or_else(|| invalid!("the page of records is damaged"))?;
            records.receive_record(&name, Record::decode(record)?, Origin::Client, cx);
            let index = records
                .names()
                .find(name.parts())
                .expect("the record has just been merged");
            records.publish(index, &Record::default(), KeyEffect::Leave, cx);
        }
        self.expected = Some((page.sender.clone(), page.end));
        Ok(())
    }
}

/// Refuses unless the sender's records and this server's together have every ID that either server has heard of.
pub fn check_sender(sender: &Sender, authority: &Authority) -> Result<()> {
    authority.check_is_primary()?;
    match authority.doubt() {
        Some(Doubt::Promoted) => {}
        Some(other) => {
            return Err(invalid!(
                "a former primary's ledger cannot end this kind of doubt: {other}"
            ));
        }
        None => {
            return Err(invalid!(
                "this server is not in doubt, so there is nothing to recover"
            ));
        }
    }
    require!(
        sender.is_replica,
        "the server at --from is a primary, so it may still be issuing IDs. Wait until Sentinel has made it a replica, \
         or send it REPLICAOF, and try again"
    );

    // A copy of a ledger file gets another identity, and an older snapshot of its disk has a lower write number. So
    // neither covers the ledger version that came with the primary's last records.
    let is_in_senders_file = |used: &UsedLedger| sender.file.covers(used.ledger_version);
    let is_in_either_file = |used: &UsedLedger| {
        is_in_senders_file(used) || authority.file_version().covers(used.ledger_version)
    };
    // A primary that was in doubt itself has sent its file's version too, although the IDs came from another ledger.
    let has_issued = authority.primary_had_authority()
        || sender
            .used_ledgers
            .iter()
            .any(|it| it.evidence == Evidence::Own && is_in_senders_file(it));
    let used_ledgers = authority.used_ledgers();
    require!(
        has_issued
            && used_ledgers.iter().any(is_in_senders_file)
            && used_ledgers.iter().all(is_in_either_file),
        "the ledger of the server at --from does not cover this doubt. That server was not the last primary that this \
         server has heard from, or its ledger file has been lost, copied or restored since. {OTHER_WAY}"
    );
    require!(
        sender.used_ledgers.iter().all(is_in_either_file),
        "the server at --from knows that another ledger has issued IDs after its own, as when it has handed over to a \
         third server. It may lack those IDs. {OTHER_WAY}"
    );
    Ok(())
}

const OTHER_WAY: &str = "Nothing was changed. Raise every generator above its highest ID in use with idgen-cli import, \
    and then send IDGEN.RESUME";

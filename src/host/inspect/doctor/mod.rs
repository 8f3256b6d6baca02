//! IDGEN.DOCTOR and `idgen_health`: whether this server is safe, and how to fix what is not. The code here only reads.
//!
//! `idgen-cli doctor` parses the text. It takes the first line as the summary, and each line that begins with `- ` as
//! one finding.

mod findings;
mod kinds;
mod outlook;

pub use findings::Findings;

use super::report::ServerReport;
use crate::ffi::Lock;
use crate::host::state::Host;

pub fn text(host: &mut Host, lock: Lock) -> String {
    let facts = ServerReport::of(host, lock);
    let findings = Findings::of(host, &facts, lock);
    let mut text = format!(
        "{}: {}. {}.\n",
        findings.severity().word().to_uppercase(),
        outlook::after_crash(host, &facts),
        outlook::after_failover(host, &facts)
    );
    for finding in findings.texts() {
        // A finding can end with a text from the engine or the database, which may have its own full stop.
        let finding = finding.trim_end_matches('.');
        text += &format!("\n- {finding}.\n");
    }
    text
}

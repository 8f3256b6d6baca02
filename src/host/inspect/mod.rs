//! What an operator can read about this server: `INFO idgen` and IDGEN.DOCTOR. Both work from one `report`, so they
//! agree with each other. The code here calls `state`, `driver` and `server`.

pub mod doctor;
pub mod info;
mod report;

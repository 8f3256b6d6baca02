//! The value of the setting `ledger-table`.

use crate::id::error::quoted;

/// `table` or `schema.table`. This is the only setting that becomes part of an SQL statement, so it allows only
/// characters that need no escaping.
#[derive(Clone, Default)]
pub struct TableName(String);

impl TableName {
    pub fn parse(text: &[u8]) -> Result<Self, String> {
        let is_plain = |part: &str| {
            (1..=63).contains(&part.len())
                && !part.starts_with(|first: char| first.is_ascii_digit())
                && part
                    .bytes()
                    .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        };
        match str::from_utf8(text) {
            Ok(name) if name.splitn(2, '.').all(is_plain) => Ok(Self(name.into())),
            _ => Err(format!(
                "ledger-table must be a name such as idgen_ledger or schema.table, not {}. Each part can have up \
                 to 63 lowercase letters, digits and underscores, and cannot begin with a digit",
                quoted(text)
            )),
        }
    }

    pub(super) fn unless_qualified(&self) -> Option<&str> {
        (!self.0.contains('.')).then_some(&self.0)
    }

    /// The name with `schema` before it, unless the name has a schema already.
    pub(super) fn within(&self, schema: &str) -> String {
        if self.0.contains('.') {
            self.0.clone()
        } else {
            format!("{schema}.{}", self.0)
        }
    }

    pub(super) fn quoted_with(&self, quote: char) -> String {
        let parts = self
            .0
            .split('.')
            .map(|part| format!("{quote}{part}{quote}"));
        parts.collect::<Vec<_>>().join(".")
    }
}

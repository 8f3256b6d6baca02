//! Replies to the calling client, in RESP2 or RESP3 as it has chosen.

use std::ffi::c_long;

use super::{Ctx, one_line};

pub enum Reply {
    Nil,
    Integer(i64),
    Bulk(Vec<u8>),
    Array(Vec<Reply>),
    Map(Vec<(String, Reply)>),
}

impl Reply {
    pub fn text(value: impl ToString) -> Self {
        Self::Bulk(value.to_string().into_bytes())
    }

    pub fn map<'a>(fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        let owned = |(name, value): (&str, _)| (name.to_owned(), value);
        Self::Map(fields.into_iter().map(owned).collect())
    }
}

impl Ctx<'_> {
    pub fn reply_ok(self) {
        // SAFETY: the context is valid, and the text is a C string without a line break.
        unsafe { api!(RedisModule_ReplyWithSimpleString)(self.0, c"OK".as_ptr()) };
    }

    #[inline]
    pub fn reply_integer(self, value: i64) {
        // SAFETY: the context is valid.
        unsafe { api!(RedisModule_ReplyWithLongLong)(self.0, value) };
    }

    #[inline]
    pub fn reply_bulk(self, bytes: &[u8]) {
        let start = bytes.as_ptr().cast();
        // SAFETY: the context is valid, and the server copies the bytes.
        unsafe { api!(RedisModule_ReplyWithStringBuffer)(self.0, start, bytes.len()) };
    }

    /// Replies with text for a person to read. In RESP3 that is a verbatim string.
    pub fn reply_text(self, text: &str) {
        // SAFETY: the context is valid, and the server copies the bytes.
        unsafe {
            api!(RedisModule_ReplyWithVerbatimString)(self.0, text.as_ptr().cast(), text.len())
        };
    }

    /// The caller then sends `length` replies.
    #[inline]
    pub fn reply_array(self, length: usize) {
        // SAFETY: the context is valid.
        unsafe { api!(RedisModule_ReplyWithArray)(self.0, length as c_long) };
    }

    /// `text` begins with the error's code.
    pub fn reply_error(self, text: &str) {
        let line = one_line(text);
        // SAFETY: the context is valid, and the text is a C string.
        unsafe { api!(RedisModule_ReplyWithError)(self.0, line.as_ptr()) };
    }

    pub fn reply(self, reply: &Reply) {
        match reply {
            Reply::Nil => {
                // SAFETY: the context is valid.
                unsafe { api!(RedisModule_ReplyWithNull)(self.0) };
            }
            Reply::Integer(value) => self.reply_integer(*value),
            Reply::Bulk(bytes) => self.reply_bulk(bytes),
            Reply::Array(items) => {
                self.reply_array(items.len());
                items.iter().for_each(|item| self.reply(item));
            }
            Reply::Map(fields) => {
                // SAFETY: the context is valid.
                unsafe { api!(RedisModule_ReplyWithMap)(self.0, fields.len() as c_long) };
                for (name, value) in fields {
                    self.reply_bulk(name.as_bytes());
                    self.reply(value);
                }
            }
        }
    }
}

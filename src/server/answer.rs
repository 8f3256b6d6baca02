//! The successful replies of the writing commands, which may have to wait before they are sent.

use std::sync::Arc;

use super::Module;
use super::ffi::Ctx;
use super::table::Slot;
use crate::core::definition::Definition;
use crate::core::error::Result;
use crate::core::grant::Grant;
use crate::core::state::Incarnation;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    One,
    Each,
    FirstAndLast,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Bulk,
    Integer,
}

pub enum Answer {
    Ok,
    Integer(i64),
    Ids(HeldIds),
}

/// IDs with all that is needed to send them, since the generator may be dropped meanwhile.
pub struct HeldIds {
    pub slot: Slot,
    pub incarnation: Option<Incarnation>,
    pub definition: Arc<Definition>,
    pub grant: Grant,
    pub shape: Shape,
    pub encoding: Encoding,
}

#[inline(always)]
pub fn send_ids(
    ctx: Ctx,
    definition: &Definition,
    grant: &Grant,
    shape: Shape,
    encoding: Encoding,
    scratch: &mut Vec<u8>,
) {
    let (length, stride) = match shape {
        Shape::One | Shape::Each => (grant.ids, 1),
        Shape::FirstAndLast => (2, grant.ids - 1),
    };
    if shape != Shape::One {
        ctx.reply_array(length as usize);
    }
    let indexes = (0..length).map(|item| item * stride);
    match encoding {
        Encoding::Bulk => grant.render(definition, indexes, scratch, |id| ctx.reply_bulk(id)),
        Encoding::Integer => {
            indexes.for_each(|index| ctx.reply_integer(grant.number(definition, index) as i64))
        }
    }
}

impl Module {
    pub(super) fn send(&mut self, ctx: Ctx, answer: &Answer) {
        match answer {
            Answer::Ok => ctx.reply_ok(),
            Answer::Integer(value) => ctx.reply_integer(*value),
            Answer::Ids(ids) => {
                let generator = self.table.generator(ids.slot);
                if (generator.record().incarnations()).any(|each| Some(each) == ids.incarnation) {
                    generator.count(&ids.grant);
                }
                self.stats.note_issued(ids.grant.ids);
                send_ids(
                    ctx,
                    &ids.definition,
                    &ids.grant,
                    ids.shape,
                    ids.encoding,
                    &mut self.scratch,
                );
            }
        }
    }

    pub(super) fn reply_held(&mut self, ctx: Ctx, outcome: &Result<Answer>) {
        match outcome {
            Ok(answer) => self.send(ctx, answer),
            Err(error) => self.refuse(ctx, error),
        }
    }
}

//! What a clean stop knows of a name beyond its record in the ledger file.
//!
//! Many notes share a page, since to write a row for each name takes seconds at a million names.

use serde::{Deserialize, Serialize};

use super::counts::Counts;
use super::encoding::append;
use super::format1;
use super::incarnation::Incarnation;
use super::name::Name;
use super::state::Bookmark;
use crate::id::calendar::TIMES_MS;

const FORMAT: u8 = 3;
/// A little under one of the file's block sizes.
const PAGE_BYTES: usize = 250_000;

pub struct StopNote {
    pub name: Name,
    pub bookmark: Option<Bookmark>,
    pub last_use: Option<LastUse>,
}

/// What calls have changed since the record was written.
pub struct LastUse {
    pub incarnation: Incarnation,
    pub floor_ms: i64,
    pub counts: Counts,
}

/// Frozen: the order of these fields is the format. The name comes before them.
#[derive(Serialize, Deserialize)]
struct Frozen {
    bookmark: Option<format1::Bookmark>,
    last_use: Option<FrozenUse>,
}

#[derive(Serialize, Deserialize)]
struct FrozenUse {
    incarnation: u64,
    floor_ms: i64,
    counts: Vec<(i32, u64)>,
}

#[derive(Clone, Default)]
pub struct Pages(pub Vec<Vec<u8>>);

impl Pages {
    pub fn add(&mut self, note: StopNote) {
        let frozen = Frozen {
            bookmark: note.bookmark.map(Into::into),
            last_use: note.last_use.map(|it| FrozenUse {
                incarnation: it.incarnation.0,
                floor_ms: it.floor_ms,
                counts: it.counts.days().collect(),
            }),
        };
        let page = self.0.pop_if(|page| page.len() < PAGE_BYTES);
        let page = page.unwrap_or_else(|| vec![FORMAT]);
        self.0.push(append(page, &(note.name.as_bytes(), frozen)));
    }
}

/// Passes each note to `found`, with its bookmark only if the page `is_fresh`. `None` if the page is damaged.
pub fn read_page(page: &[u8], is_fresh: bool, mut found: impl FnMut(StopNote)) -> Option<()> {
    let mut rest = page.strip_prefix(&[FORMAT])?;
    while !rest.is_empty() {
        let (name, frozen): (&[u8], Frozen);
        ((name, frozen), rest) = postcard::take_from_bytes(rest).ok()?;
        let last_use = frozen.last_use.map(|it| LastUse {
            incarnation: Incarnation(it.incarnation),
            floor_ms: it.floor_ms.clamp(0, TIMES_MS.end),
            counts: it.counts.into_iter().collect(),
        });
        found(StopNote {
            name: Name::from_bytes(name)?,
            bookmark: frozen.bookmark.filter(|_| is_fresh).map(Into::into),
            last_use,
        });
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pages_of(names: u32) -> Vec<Vec<u8>> {
        let mut pages = Pages::default();
        for number in 0..names {
            pages.add(StopNote {
                name: (number, &b"order"[..]).into(),
                bookmark: None,
                last_use: None,
            });
        }
        pages.0
    }

    #[test]
    fn every_note_comes_back_from_many_pages() {
        let (pages, mut dbs) = (pages_of(50_000), Vec::new());
        assert!(pages.len() > 1);
        for page in pages {
            read_page(&page, true, |note| dbs.push(note.name.parts().0)).unwrap();
        }
        assert!(dbs.into_iter().eq(0..50_000));
    }

    #[test]
    fn a_page_that_is_cut_or_of_a_later_format_is_refused() {
        let mut page = pages_of(1).remove(0);
        assert!(read_page(&page[..page.len() - 1], true, drop).is_none());
        page[0] += 1;
        assert!(read_page(&page, true, drop).is_none());
    }
}

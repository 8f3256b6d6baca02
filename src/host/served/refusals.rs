//! The keys whose INCR or GET has just been refused. django-redis answers any such error with GET and SET,
//! which is not atomic, so their SET is refused too.

use std::hash::BuildHasher;
use std::time::Instant;

use foldhash::fast::RandomState;

/// A fixed number, since an outage may refuse any number of keys.
const PLACES: usize = 4096;

#[derive(Default)]
pub struct Refusals {
    hasher: RandomState,
    /// Until when, and the key's hash. With `None`, several keys share the place and it holds for all.
    places: Vec<Option<(Instant, Option<u64>)>>,
}

impl Refusals {
    pub fn add(&mut self, key: &[u8], until: Instant) {
        let hash = self.hasher.hash_one(key);
        self.places.resize(PLACES, None);
        let place = &mut self.places[hash as usize % PLACES];
        let is_shared =
            place.is_some_and(|(end, other)| other != Some(hash) && Instant::now() < end);
        *place = Some((until, Some(hash).filter(|_| !is_shared)));
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        let hash = self.hasher.hash_one(key);
        let place = self.places.get(hash as usize % PLACES).copied().flatten();
        place.is_some_and(|(end, own)| own.is_none_or(|own| own == hash) && Instant::now() < end)
    }
}

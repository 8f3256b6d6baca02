//! A name and its run: all that most calls touch.
//!
//! With many busy names each call waits for its head to come from memory, and the smaller the heads,
//! the more of them stay in the cache. So a head is half a cache line, with a short name inside.

use super::run::Run;

const SHORT_KEY_BYTES: usize = 19;
const _: () = assert!(size_of::<Head>() == 32);

pub enum Head {
    Short {
        run: Run,
        db: u8,
        length: u8,
        key: [u8; SHORT_KEY_BYTES],
    },
    Long {
        run: Run,
        db: u32,
        key: Box<[u8]>,
    },
}

impl Head {
    pub fn new((db, bytes): (u32, &[u8])) -> Self {
        let (run, mut key) = (Run::default(), [0; SHORT_KEY_BYTES]);
        let (Ok(db), Some(start)) = (u8::try_from(db), key.get_mut(..bytes.len())) else {
            let key = bytes.into();
            return Self::Long { run, db, key };
        };
        start.copy_from_slice(bytes);
        Self::Short {
            run,
            db,
            length: bytes.len() as u8,
            key,
        }
    }

    #[inline(always)]
    pub fn name(&self) -> (u32, &[u8]) {
        match self {
            Self::Short {
                db, length, key, ..
            } => ((*db).into(), &key[..usize::from(*length)]),
            Self::Long { db, key, .. } => (*db, key),
        }
    }

    /// It compares by words, because `memcmp` reads past a short key, and so waits for another cache line.
    #[inline(always)]
    pub fn has_name(&self, (db, key): (u32, &[u8])) -> bool {
        let (own_db, own) = self.name();
        let mut words = (own.as_chunks::<8>().0.iter()).zip(key.as_chunks::<8>().0);
        (own_db, own.len()) == (db, key.len())
            && words.all(|(a, b)| a == b)
            && match own.len() {
                8.. => own.last_chunk::<8>() == key.last_chunk(),
                4.. => {
                    own.first_chunk::<4>() == key.first_chunk()
                        && own.last_chunk::<4>() == key.last_chunk()
                }
                _ => own.iter().zip(key).all(|(a, b)| a == b),
            }
    }

    #[inline(always)]
    pub fn run(&mut self) -> &mut Run {
        let (Self::Short { run, .. } | Self::Long { run, .. }) = self;
        run
    }

    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::Short { .. } => 0,
            Self::Long { key, .. } => key.len(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_head_has_its_own_name_and_no_other() {
        for (db, length) in [0, 255, 256]
            .into_iter()
            .flat_map(|db| (0..=40).map(move |it| (db, it)))
        {
            let key = vec![0; length];
            let head = Head::new((db, &key));
            assert_eq!(head.name(), (db, &key[..]));
            assert!(head.has_name((db, &key)));
            assert!(!head.has_name((db ^ 256, &key)));
            assert!(!head.has_name((db, &vec![0; length + 1])));
            for index in 0..length {
                let mut other = key.clone();
                other[index] = 1;
                assert!(!head.has_name((db, &other)), "byte {index} of {length}");
                assert!(!head.has_name((db, &key[..index])));
            }
        }
    }
}

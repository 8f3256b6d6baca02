//! A list that nearly always has one item, and is then no larger than that item needs.
//!
//! Each name has two, and `SmallVec` would add a word to both.

use std::ops::{Deref, DerefMut};

use thin_vec::ThinVec;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Few<T>(Items<T>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Items<T> {
    One(T),
    NoneOrSeveral(ThinVec<T>),
}

impl<T> Few<T> {
    pub fn one(item: T) -> Self {
        Self(Items::One(item))
    }

    pub fn push(&mut self, item: T) {
        *self = self.take().chain([item]).collect();
    }

    pub fn retain(&mut self, keeps: impl FnMut(&T) -> bool) {
        *self = self.take().filter(keeps).collect();
    }

    fn take(&mut self) -> impl Iterator<Item = T> + use<T> {
        let (one, others) = match std::mem::take(self).0 {
            Items::One(item) => (Some(item), ThinVec::new()),
            Items::NoneOrSeveral(items) => (None, items),
        };
        one.into_iter().chain(others)
    }
}

impl<T> Default for Few<T> {
    fn default() -> Self {
        Self(Items::NoneOrSeveral(ThinVec::new()))
    }
}

impl<T> FromIterator<T> for Few<T> {
    fn from_iter<List: IntoIterator<Item = T>>(items: List) -> Self {
        let mut items = items.into_iter().fuse();
        Self(match (items.next(), items.next()) {
            (Some(item), None) => Items::One(item),
            (first, second) => {
                Items::NoneOrSeveral(first.into_iter().chain(second).chain(items).collect())
            }
        })
    }
}

impl<T> Deref for Few<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        match &self.0 {
            Items::One(item) => std::slice::from_ref(item),
            Items::NoneOrSeveral(items) => items,
        }
    }
}

impl<T> DerefMut for Few<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        match &mut self.0 {
            Items::One(item) => std::slice::from_mut(item),
            Items::NoneOrSeveral(items) => items,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_with_the_same_items_are_equal_however_they_were_made() {
        let mut few = Few::default();
        (1..=3).for_each(|item| few.push(item));
        assert_eq!(few[..], [1, 2, 3]);
        few.retain(|&item| item == 2);
        assert_eq!(few, Few::one(2));
        few.retain(|_| false);
        assert_eq!(few, Few::default());
    }
}

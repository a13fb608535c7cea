//! A cache of one entry.

use std::sync::{Mutex, PoisonError};

use crate::error::Result;

/// The latest answer to a question that each cycle asks again.
#[derive(Debug)]
pub(super) struct Latest<K, V>(Mutex<Option<(K, V)>>);

impl<K, V> Default for Latest<K, V> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<K: PartialEq, V: Clone> Latest<K, V> {
    pub fn get(&self, key: K, find: impl FnOnce() -> Result<V>) -> Result<V> {
        let slot = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, value)) = slot().as_ref().filter(|(known, _)| *known == key) {
            return Ok(value.clone());
        }
        find().inspect(|value| *slot() = Some((key, value.clone())))
    }
}

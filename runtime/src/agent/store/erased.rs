//! A store of any type, behind a pointer.

use std::any::Any;
use std::time::Duration;

use super::{Entry, Filter, Listing, Store, StoreError};
use crate::sync::BoxFuture;

type Answer<'a, T> = BoxFuture<'a, Result<T, StoreError>>;

pub(in crate::agent) trait AnyStore: Any + Send + Sync {
    fn append<'a>(&'a self, conversation: &'a str, position: u64, entries: &'a [Entry]) -> Answer<'a, ()>;
    fn read<'a>(&'a self, conversation: &'a str, position: u64) -> Answer<'a, Vec<Entry>>;
    fn list<'a>(&'a self, filter: &'a Filter) -> Answer<'a, Vec<Listing>>;
    fn delete<'a>(&'a self, conversation: &'a str) -> Answer<'a, bool>;
    fn lease(&self) -> Option<Duration>;
    fn renew<'a>(&'a self, conversation: &'a str) -> Answer<'a, ()>;
}

impl<S: Store> AnyStore for S {
    fn append<'a>(&'a self, conversation: &'a str, position: u64, entries: &'a [Entry]) -> Answer<'a, ()> {
        Box::pin(Store::append(self, conversation, position, entries))
    }

    fn read<'a>(&'a self, conversation: &'a str, position: u64) -> Answer<'a, Vec<Entry>> {
        Box::pin(Store::read(self, conversation, position))
    }

    fn list<'a>(&'a self, filter: &'a Filter) -> Answer<'a, Vec<Listing>> {
        Box::pin(Store::list(self, filter))
    }

    fn delete<'a>(&'a self, conversation: &'a str) -> Answer<'a, bool> {
        Box::pin(Store::delete(self, conversation))
    }

    fn lease(&self) -> Option<Duration> {
        Store::lease(self)
    }

    fn renew<'a>(&'a self, conversation: &'a str) -> Answer<'a, ()> {
        Box::pin(Store::renew(self, conversation))
    }
}

//! What views are made of: objects, lazy lists and maps, and Go's ways with times and empty values.

use std::fmt::Display;

use decamp_model::Timestamp;
use serde::{Serialize, Serializer};

/// A JSON object with these members, each of whatever type its value has.
///
/// A leading `..view,` takes in the members of another object. The members after a `;` are
/// `Option`s, and are left out when they are `None`.
macro_rules! object {
    (
        $(..$base:ident($($argument:expr),*),)?
        $($member:ident: $value:expr),* $(,)?
        $(; $($optional:ident: $option:expr),* $(,)?)?
    ) => {{
        #[derive(serde::Serialize)]
        struct Object<$($base,)? $($member,)* $($($optional,)*)?> {
            $(#[serde(flatten)] $base: $base,)?
            $($member: $member,)*
            $($(
                #[serde(skip_serializing_if = "Option::is_none")]
                $optional: Option<$optional>,
            )*)?
        }
        Object {
            $($base: $base($($argument),*),)?
            $($member: $value,)*
            $($($optional: $option,)*)?
        }
    }};
}

/// `null`.
pub(crate) const NULL: () = ();

/// A list, made while it is written.
pub(crate) struct List<I>(pub I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for List<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

/// An object, made from pairs while it is written.
pub(crate) struct Map<I>(pub I);

impl<K: Serialize, V: Serialize, I: Iterator<Item = (K, V)> + Clone> Serialize for Map<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.clone())
    }
}

/// A value as a string.
pub(crate) struct Text<T>(pub T);

impl<T: Display> Serialize for Text<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

/// An id, or `""` for none.
pub(crate) struct OrEmpty<T>(pub Option<T>);

impl<T: Serialize> Serialize for OrEmpty<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Some(id) => id.serialize(serializer),
            None => serializer.serialize_str(""),
        }
    }
}

/// RFC 3339 in UTC. Nomad's other times are plain nanoseconds, which is a `Timestamp`'s own form.
pub(crate) fn rfc3339(at: Timestamp) -> impl Serialize + Copy {
    // Every 64-bit count of nanoseconds is in jiff's range.
    jiff::Timestamp::from_nanosecond(at.as_nanos().into()).unwrap_or_default()
}

/// `null` in place of an empty collection, as Go writes one that was never filled.
pub(crate) fn or_null<'a, C>(collection: &'a C) -> Option<&'a C>
where
    &'a C: IntoIterator,
{
    collection.into_iter().next().map(|_| collection)
}

/// Go's optional flag: `true` or `null`.
pub(crate) fn flag(set: bool) -> Option<bool> {
    set.then_some(true)
}

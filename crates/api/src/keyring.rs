//! The keys that encrypt variables.

use std::time::SystemTime;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::{Client, QueryOptions, Reply, Result, WriteOptions, decode};

/// The routes about the root keyring; see [`Client::keyring`].
#[derive(Clone, Debug)]
pub struct Keyring(Client);

impl Client {
    /// The routes about the keys that encrypt variables.
    pub fn keyring(&self) -> Keyring {
        Keyring(self.clone())
    }
}

impl Keyring {
    /// Lists the keys, without their material.
    pub async fn list(&self, options: &QueryOptions) -> Result<Reply<Vec<RootKey>>> {
        self.0.get(&["operator", "keyring", "keys"], options).await
    }

    /// Makes a new key the active one. With `full`, every variable is encrypted again with it.
    pub async fn rotate(&self, full: bool, options: &WriteOptions) -> Result<RootKey> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "PascalCase")]
        struct Rotated {
            key: RootKey,
        }
        let (route, full) =
            (["operator", "keyring", "rotate"], full.then(|| ("full", "true".into())));
        Ok(self.0.put_params::<Rotated>(&route, full.as_slice(), options).await?.key)
    }

    /// Removes a key that is inactive, and that no variable is encrypted with.
    pub async fn remove(&self, id: &str, options: &WriteOptions) -> Result<()> {
        self.0
            .delete::<IgnoredAny>(&["operator", "keyring", "key", id], &[], options)
            .await
            .map(drop)
    }
}

/// What may be known of a key.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct RootKey {
    /// A UUID.
    #[serde(rename = "KeyID")]
    pub id: String,
    /// Such as `aes256-gcm`.
    pub algorithm: String,
    /// Whether it encrypts new writes.
    pub state: KeyState,
    /// When it was made.
    #[serde(deserialize_with = "decode::time")]
    pub create_time: Option<SystemTime>,
}

decode::open_enum! {
    /// What a key is used for.
    KeyState {
        /// It encrypts new writes.
        Active = "active",
        /// It only decrypts.
        Inactive = "inactive",
    }
}

//! A job's version on its way to nodes.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use decamp_model::JobVersion;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

/// Its clones share one encoding, so sending a version to many nodes costs each only a copy.
#[derive(Clone, Debug)]
pub struct Parcel {
    version: Arc<JobVersion>,
    encoded: Arc<OnceLock<Result<Vec<u8>, decamp_pack::Error>>>,
}

impl Parcel {
    fn encoded(&self) -> &Result<Vec<u8>, decamp_pack::Error> {
        self.encoded.get_or_init(|| decamp_pack::to_vec(&self.version))
    }

    fn decode(bytes: &[u8]) -> Result<Self, decamp_pack::Error> {
        decamp_pack::from_slice::<Arc<JobVersion>>(bytes).map(Self::from)
    }
}

impl From<Arc<JobVersion>> for Parcel {
    fn from(version: Arc<JobVersion>) -> Self {
        Self { version, encoded: Arc::default() }
    }
}

impl Deref for Parcel {
    type Target = Arc<JobVersion>;

    fn deref(&self) -> &Arc<JobVersion> {
        &self.version
    }
}

impl PartialEq for Parcel {
    fn eq(&self, other: &Self) -> bool {
        self.version == other.version
    }
}

impl Serialize for Parcel {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.encoded().as_ref().map_err(ser::Error::custom)?)
    }
}

impl<'de> Deserialize<'de> for Parcel {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::decode(&Bytes::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

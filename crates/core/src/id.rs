//! Defines the ids of runs and git objects, and hashes content.

use std::fmt::{self, Write};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

macro_rules! object_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            pub fn new(hex: impl Into<String>) -> Self {
                Self(hex.into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }

            pub fn short(&self) -> &str {
                self.0.get(..10).unwrap_or(&self.0)
            }
        }

        impl From<String> for $name {
            fn from(hex: String) -> Self {
                Self(hex)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

object_id! {
    /// Holds the full id of a commit.
    CommitId
}

object_id! {
    /// Holds the full id of a tree.
    TreeId
}

object_id! {
    /// Holds the full id of a file's contents. For a submodule, git stores a commit of that repository here.
    BlobId
}

/// Git reads files from a tree, or from the tree of a commit.
pub trait Treeish: fmt::Display {
    fn as_str(&self) -> &str;
}

impl Treeish for CommitId {
    fn as_str(&self) -> &str {
        &self.0
    }
}

impl Treeish for TreeId {
    fn as_str(&self) -> &str {
        &self.0
    }
}

/// Names a run's folder and its refs. Ids sort by start time.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RunId(String);

impl RunId {
    pub fn new(id: impl Into<String>) -> Self {
        Self(id.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Returns the ref that keeps one of this run's commits, such as `base` or `cycle-2`.
    pub fn git_ref(&self, name: &str) -> String {
        format!("refs/vouchsafe/{}/{name}", self.0)
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Returns the SHA-256 hash, in hex.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes).iter().fold(String::with_capacity(64), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    })
}

/// Returns the first 12 digits of [`digest`], for file names and keys.
pub fn short_digest(bytes: impl AsRef<[u8]>) -> String {
    digest(bytes)[..12].to_owned()
}

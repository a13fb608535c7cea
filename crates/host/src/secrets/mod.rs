//! Recognises secrets, and masks them in free text. `docs/secrets.md` gives the rules.

pub(crate) mod assignments;
mod fingerprints;
mod masking;
mod names;
mod patterns;
#[cfg(test)]
mod tests;
mod urls;
mod values;

pub(crate) use self::{fingerprints::Fingerprints, urls::without_credentials};
pub use self::{
    masking::{Found, Secrets},
    names::{holds_secret, is_secret_name},
    patterns::{PrivateKey, private_keys},
};

//! The result of reading a contract.

use vouchsafe_core::contract::Contract;

use crate::error::ReadError;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    pub contract: Contract,
    pub warnings: Vec<ReadError>,
}

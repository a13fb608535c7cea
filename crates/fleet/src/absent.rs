//! Stands in for the `temporal` module in a build without it.

use std::sync::Arc;

use vouchsafe_host::{
    cancel::Cancel,
    error::{HostError, Result},
};

use crate::{Fleet, Plan, WorkerUi};

pub enum Server {}

impl Server {
    pub fn from_settings() -> Result<Self> {
        Err(HostError::refused(
            "this vouchsafe was built without the `fleet` feature, which adds Temporal",
            "in a checkout of vouchsafe, run `cargo install --locked --path . --features fleet`",
        ))
    }

    pub fn own_name(&self) -> String {
        match *self {}
    }

    pub fn reach(&self) -> Result<()> {
        match *self {}
    }

    pub fn start(&self, _: &Plan) -> Result<()> {
        match *self {}
    }
}

pub fn serve(
    server: &Server,
    _: &Fleet,
    _: Option<&str>,
    _: usize,
    _: &Arc<dyn WorkerUi>,
    _: &Cancel,
) -> Result<()> {
    match *server {}
}

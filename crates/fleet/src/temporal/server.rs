//! Connects to Temporal. The address, namespace, TLS and API key come from its own variables and config file.

use std::{error::Error, time::Duration};

use temporalio_client::{
    Client, ClientOptions, Connection, ConnectionOptions, WorkflowStartOptions,
    envconfig::LoadClientConfigProfileOptions, errors::WorkflowStartError,
};
use tokio::runtime::Runtime;
use vouchsafe_host::error::{HostError, Result};

use super::workflow::Queue;
use crate::Plan;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const SETTINGS: &str =
    "TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE and TEMPORAL_API_KEY, or a profile in temporal.toml";

pub struct Server {
    pub(super) runtime: Runtime,
    connection: ConnectionOptions,
    client: ClientOptions,
}

impl Server {
    /// Reads the settings, and contacts nobody.
    pub fn from_settings() -> Result<Self> {
        let (connection, client) = ClientOptions::load_from_config(LoadClientConfigProfileOptions::default())
            .map_err(|error| {
                HostError::refused(
                    format!("Temporal's settings cannot be used: {error}"),
                    format!("check {SETTINGS}"),
                )
            })?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| {
            HostError::refused(format!("cannot start a runtime: {error}"), "check the limit on open files")
        })?;
        Ok(Self { runtime, connection, client })
    }

    pub fn address(&self) -> String {
        let target = &self.connection.target;
        format!(
            "{}:{}",
            target.host_str().unwrap_or_default(),
            target.port_or_known_default().unwrap_or_default()
        )
    }

    /// What Temporal's tools would call this process.
    pub fn own_name(&self) -> String {
        format!("{}@{}", std::process::id(), gethostname::gethostname().display())
    }

    /// Fails unless the server answers now.
    pub fn reach(&self) -> Result<()> {
        self.runtime.block_on(self.connect()).map(drop)
    }

    pub fn start(&self, plan: &Plan) -> Result<()> {
        self.runtime.block_on(async {
            let options =
                WorkflowStartOptions::new(&plan.dispatch.task_queue, format!("vouchsafe-{}", plan.spec.id))
                    .build();
            match self.connect().await?.start_workflow(Queue::run, plan.clone(), options).await {
                // The id is this queue's alone.
                Ok(_) | Err(WorkflowStartError::AlreadyStarted { .. }) => Ok(()),
                Err(WorkflowStartError::Rpc(status)) => Err(self.unusable(status.message())),
                Err(error) => Err(self.unusable(&root_cause(&error))),
            }
        })
    }

    pub(super) async fn connect(&self) -> Result<Client> {
        let connection =
            tokio::time::timeout(CONNECT_TIMEOUT, Connection::connect(self.connection.clone())).await;
        let connection = connection.map_err(|_| self.unusable("it does not answer"))?;
        let connection = connection.map_err(|error| self.unusable(&root_cause(&error)))?;
        Client::new(connection, self.client.clone()).map_err(|error| self.unusable(&root_cause(&error)))
    }

    pub(super) fn unusable(&self, why: &str) -> HostError {
        HostError::refused(
            format!("cannot use the Temporal server at {}: {why}", self.address()),
            format!("start one with `temporal server start-dev`, or name yours with {SETTINGS}"),
        )
    }
}

pub(super) fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

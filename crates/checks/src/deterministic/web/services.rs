//! The services of a check: where they log, and how the check ends without one.

use std::path::{Path, PathBuf};

use vouchsafe_core::{command::Exit, text::code_span};
use vouchsafe_host::site::NotReady;

/// What the logs of a check's services start with.
pub fn service_logs(check_log: &Path) -> PathBuf {
    check_log.with_extension("service")
}

pub fn service_log(check_log: &Path, name: &str) -> PathBuf {
    format!("{}-{name}.log", service_logs(check_log).display()).into()
}

/// How a check ends when its service is not there.
pub fn exit_without(service: &NotReady) -> Exit {
    let how = if service.exit == Exit::TimedOut {
        "never became ready".to_owned()
    } else {
        service.exit.to_string()
    };
    Exit::NotStarted(format!("the service {}, {}, {how}", service.name, code_span(&service.command)))
}

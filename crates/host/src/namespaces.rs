//! Whether this machine lets a program make the namespaces that a sandbox needs.

use std::{env, sync::LazyLock, time::Duration};

use crate::{
    cancel::Cancel,
    process::{self, Spec, find_program},
};

const PROBE_TIMEOUT: Duration = Duration::from_secs(20);

/// On Linux, agents' sandboxes need namespaces, which most containers forbid. With no tool to try that, we assume it works.
pub fn can_start_sandboxes() -> bool {
    static CAN_START: LazyLock<bool> = LazyLock::new(|| {
        let probes: [(_, &[_]); 2] =
            [("bwrap", &["--unshare-user", "--ro-bind", "/", "/", "true"]), ("unshare", &["-Urm", "true"])];
        let here = Spec { folder: "/".into(), env: env::vars_os().collect(), ..Spec::default() };
        let probe = probes.iter().find(|(program, _)| find_program(program, here.var("PATH")).is_some());
        let Some((program, args)) = probe.filter(|_| cfg!(target_os = "linux")) else { return true };
        let (exit, output) =
            process::gather(&here.running(program, *args), PROBE_TIMEOUT, &Cancel::default());
        tracing::debug!(program, ?exit, output, "tried to make a namespace");
        exit.is_success()
    });
    *CAN_START
}

//! The default build has no Temporal. The fleet's own tests are in `tests/fleet`.
#![cfg(not(feature = "fleet"))]

use crate::answer::{CHECK, project};

#[test]
fn without_the_feature_a_fleets_commands_say_how_to_get_it() {
    let world = project();
    for args in [&["worker"][..], &["run", "--task", "Find it", "--check", CHECK, "--fleet"]] {
        world.vouchsafe(args).exits(2).says("--features fleet");
    }
}

//! The machine's limits on open files and on temporary space.

use vouchsafe_testkit::Ran;

use super::{after, task};
use crate::answer::{self, CHECK, FIX};

#[test]
fn jobs_get_the_open_files_that_they_need_and_commands_keep_the_users_limit() {
    let world = answer::project();
    let all_at_once = "until [ $(wc -l < $NOTES/turns) -ge 8 ]; do sleep 0.1; done";
    world.generator(&[&format!("ulimit -n >> $NOTES/limits; {all_at_once}; {FIX}")]);
    (1..=8).for_each(|number| task(&world, &format!("t{number}"), "", CHECK));
    let args = ["run", "tasks", "--jobs", "8"];
    Ran::of(&mut after(&world, &[], "ulimit -n 100", &args)).exits(2).says("at most 2 at once");
    Ran::of(&mut after(&world, &[], "ulimit -Sn 48", &args)).exits(0);
    assert_eq!(world.note("limits"), "48\n".repeat(8));
}

mod full_temp {
    use vouchsafe_testkit::World;

    use super::*;

    /// Runs the queue with a small TMPDIR, which is mounted in a namespace of the test's own.
    fn run_queue(world: &World, then: &str) -> Ran {
        let prelude = format!("/bin/mount -t tmpfs -o size=16m none \"$TMPDIR\" && {then}");
        Ran::of(&mut after(world, &["/usr/bin/unshare", "-Urm"], &prelude, &["run", "tasks", "--jobs", "2"]))
    }

    #[test]
    #[ignore = "needs user namespaces"]
    fn an_agent_or_a_check_that_fills_it_ends_no_other_task() {
        let world = answer::project();
        let fill = "cat /dev/zero > $TMPDIR/big";
        world.agent("worker", &format!("if grep -q 'Task a'; then {fill}; fi; {FIX}; echo Done."));
        world.config("generator = 'worker'");
        task(&world, "a", "", CHECK);
        task(&world, "b", "", &format!("{fill}; {CHECK}"));
        task(&world, "c", "", CHECK);
        run_queue(&world, "true").exits(0);
    }

    #[test]
    #[ignore = "needs user namespaces"]
    fn a_check_that_met_it_full_runs_again_and_spends_no_cycle() {
        let world = answer::project();
        world.generator(&[FIX]);
        let starved_once =
            "mkdir $NOTES/once && { cat /dev/zero > $TMPDIR/big; sleep 2; rm $TMPDIR/big; exit 1; }";
        task(&world, "a", "max_cycles: 1", &format!("{CHECK} || exit; {starved_once}; true"));
        run_queue(&world, "true").exits(0);
    }

    #[test]
    #[ignore = "needs user namespaces"]
    fn commands_get_another_folder_while_it_is_full() {
        let world = answer::project();
        world.generator(&[FIX]);
        task(&world, "a", "", &format!("seq 10000 > $TMPDIR/numbers && {CHECK}"));
        run_queue(&world, "! cat /dev/zero > $TMPDIR/big").exits(0);
    }
}

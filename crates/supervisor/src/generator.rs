//! Carries out the steps in the generator's worktree: preparing it, a turn, and the snapshot.

use std::{path::Path, sync::Arc, thread};

use vouchsafe_agents::TurnRequest;
use vouchsafe_checks::{environment, invariant::paths, left_out, semantic::standards};
use vouchsafe_core::{
    assessment::Snapshot,
    event::Event,
    id::{CommitId, TreeId},
    state::RunState,
    turn::{Role, TurnEnd},
    verdict::StopReason,
};
use vouchsafe_host::{
    error::{GitCause, HostError, Result},
    files,
    git::Staged,
    site::{LeftOut, Site, SiteRole},
    trace,
};

use crate::{
    briefing::Briefing,
    commit_message,
    driver::{Driver, allowance, join},
    run_files::{GENERATOR_SITE, correction_file},
};

const LISTED_IGNORED_PATHS: usize = 12;

impl Driver<'_> {
    /// Whatever would block the run is found here, before money is spent.
    pub fn prepare(&self, state: &RunState) -> Result<()> {
        if state.spec.is_verify() {
            return self.record(Event::Prepared {});
        }
        if let Some(obstacle) = vouchsafe_checks::semantic::obstacle(&self.context) {
            return self.halt(StopReason::Environment, vec![obstacle]);
        }
        self.progress.doing("preparing the worktree");
        let site = self.site()?;
        let is_untouched = state.cycles.is_empty() && !state.turn_unfinished;
        if is_untouched || !site.worktree().is_filled() {
            let mut commit = None;
            if state.turn_unfinished {
                commit = self.run.repo.resolve(&state.spec.id.git_ref("unfinished"))?;
            }
            site.check_out(commit.as_ref().unwrap_or(state.latest_commit()))?;
        }
        // Whatever ran git here has been ended.
        if !site.root().join(".git").is_symlink() {
            files::remove(&site.root().join(".git/index.lock"))?;
        }
        if state.cycles.is_empty() {
            let obstacles = match environment::set_up(
                &self.context,
                &site,
                &state.spec.base,
                &self.context.logs.join("prepare"),
            )? {
                Some(failed) => vec![environment::failed_setup(&failed)],
                None => environment::preflight(&self.context, &site)?,
            };
            if !obstacles.is_empty() && is_untouched {
                return self.halt(StopReason::Environment, obstacles);
            }
        }
        // This comes after set-up, which conflict markers in a manifest would break.
        if let Some(seed) = state.seed.as_ref().filter(|_| is_untouched) {
            site.worktree().restore(seed)?;
        }
        self.record(Event::Prepared {})
    }

    pub fn generate(&self, state: &RunState, cycle: u32) -> Result<()> {
        let Some(generator) = self.open_generator(state.spec.generator.as_ref())? else {
            return Ok(());
        };
        let (site, logs, cancel) = (self.site()?, self.context.cycle_logs(cycle), self.context.cancel);
        // A set-up that the last attempt broke is among its findings, so the turn goes ahead.
        site.set_up(state.latest_commit(), &logs.join("generator"), cancel)?;
        self.await_provider(Role::Generator)?;
        let _resources = self.run.workspace.take_exclusive(cancel)?;
        self.run.workspace.ensure_room(SiteRole::Generator)?;
        // A service that the last attempt broke is among its findings too.
        let _services = site.serve(&logs.join("generator-service"), cancel)?;
        let (state, cancel) = &self.start_turn(cycle)?;
        let conventions =
            self.conventions.get_or_init(|| standards::conventions(&self.run.repo, &state.spec.base));
        let briefing = Briefing::write(&self.run.frozen, state, conventions)?;
        if let Some(sequel) = &briefing.sequel {
            files::write(&correction_file(&self.run.folder, cycle), sequel)?;
        }
        let limits = &self.run.frozen.settings.limits;
        let request = TurnRequest {
            role: Role::Generator,
            cycle,
            prompt: &briefing.whole,
            resume: state.session.as_deref().zip(briefing.sequel.as_deref()),
            surroundings: &site.agent_surroundings(),
            scratch: site.temp().to_owned(),
            sessions: self.run.folder.path.join("sessions"),
            log: logs.join("generator.log"),
            secrets: self.run.workspace.secrets().clone(),
            assets: &self.run.frozen.assets,
            timeout: limits.turn_timeout.0,
            idle_timeout: limits.idle_timeout.0,
            allowance: self.scheduler.cap(allowance(state)),
            cancel,
            images: &[],
            rows: &[],
            reply_schema: None,
        };
        let mut turn = generator.take_turn(&request, &mut |event| self.observe(Role::Generator, event));
        let room = self.run.workspace.ensure_room(SiteRole::Generator);
        if room.is_err() && turn.end != TurnEnd::Completed {
            turn.end = TurnEnd::Interrupted;
        }
        self.record(Event::TurnEnded { cycle, turn: Box::new(turn) }).and(room)
    }

    /// Edits that the contract does not allow are undone here, before any command runs.
    pub fn snapshot_turn(&self, cycle: u32) -> Result<Snapshot> {
        let (site, repo) = (self.site()?, &self.run.repo);
        // After a crash, the edits may have been undone already, and must still count against the cycle.
        let before_revert = before_revert(cycle);
        let mut seen = None;
        if self.run.was_taken_up {
            seen = repo.resolve(&self.context.spec.id.git_ref(&before_revert))?;
        }
        let Staged { tree, refused } = match seen {
            Some(commit) => Staged { tree: repo.tree_of(&commit)?, refused: Vec::new() },
            None => site.stage()?,
        };
        thread::scope(|scope| {
            // In a large worktree, this walk takes as long as all the rest.
            let walk = scope.spawn(|| site.left_out());
            let snapshot = self.commit_allowed(tree, cycle, &before_revert);
            let (LeftOut { mut names, files }, mut snapshot) = (join(walk)?, snapshot?);
            let folder = self.run.folder.left_out();
            site.keep_files(files.iter().chain(refused.iter().map(|file| &file.path)), &folder)?;
            names.retain(|name| !refused.iter().any(|file| file.path == Path::new(name)));
            snapshot.left_out = left_out::refused(&refused);
            snapshot.left_out.extend(left_out::kept(&names, &folder));
            snapshot.ignored = names.into_iter().take(LISTED_IGNORED_PATHS).collect();
            if !snapshot.reverted.is_empty() {
                site.worktree().restore(&snapshot.tree)?;
            }
            Ok(snapshot)
        })
    }

    /// Applies a revised contract to what the turn left. So an edit that was undone comes back if it is allowed now.
    pub fn snapshot_again(&self, cycle: u32, earlier: &Snapshot) -> Result<Snapshot> {
        let (repo, before_revert) = (&self.run.repo, before_revert(cycle));
        let tree = match repo.resolve(&self.context.spec.id.git_ref(&before_revert))? {
            Some(commit) => repo.tree_of(&commit)?,
            None => earlier.tree.clone(),
        };
        let Snapshot { commit, tree, reverted, .. } = self.commit_allowed(tree, cycle, &before_revert)?;
        if tree != earlier.tree {
            self.site()?.worktree().restore(&tree)?;
        }
        Ok(Snapshot { commit, tree, reverted, ..earlier.clone() })
    }

    fn commit_allowed(&self, mut tree: TreeId, cycle: u32, before_revert: &str) -> Result<Snapshot> {
        let repo = &self.run.repo;
        let (changes, commit) = thread::scope(|scope| {
            let commit = scope.spawn(trace::inherited(|| self.commit(&tree)));
            (repo.changes(&self.context.spec.base, &tree), join(commit))
        });
        let (violations, mut commit) = (paths::violations(&self.context, &tree, &changes?)?, commit?);
        let reverted = paths::findings(&violations, true);
        if !violations.is_empty() {
            self.keep(&commit, before_revert)?;
            tree = repo
                .undo(&tree, &violations.into_iter().map(|violation| violation.change).collect::<Vec<_>>())?;
            commit = self.commit(&tree)?;
        }
        self.keep(&commit, &format!("cycle-{cycle}"))?;
        Ok(Snapshot { commit, tree, reverted, ..Snapshot::default() })
    }

    pub fn keep_unfinished_edits(&self) -> Result<()> {
        let site = self.site()?;
        if !site.worktree().is_filled() {
            return Ok(());
        }
        match site.snapshot().and_then(|tree| self.keep(&self.commit(&tree)?, "unfinished")) {
            // The edits are still in the worktree, where `resume` finds them.
            Err(HostError::Cancelled | HostError::Git { cause: GitCause::TimedOut, .. }) => Ok(()),
            kept => kept,
        }
    }

    /// Every snapshot is one commit on the base with its final message, so the commit that is delivered
    /// is the very one that was checked.
    fn commit(&self, tree: &TreeId) -> Result<CommitId> {
        self.run.repo.commit_tree(tree, &self.context.spec.base, &commit_message::of(self.context.spec))
    }

    fn keep(&self, commit: &CommitId, ref_name: &str) -> Result<()> {
        self.run.repo.keep(&self.context.spec.id.git_ref(ref_name), commit)
    }

    fn site(&self) -> Result<Arc<Site>> {
        self.run.workspace.site(GENERATOR_SITE, SiteRole::Generator)
    }
}

/// Names the ref that keeps a turn's files as they were before any edit was undone.
fn before_revert(cycle: u32) -> String {
    format!("cycle-{cycle}-before-revert")
}

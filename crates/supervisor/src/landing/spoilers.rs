//! Finds the runs that make a combination fail, and takes them off the stack.
//!
//! Each contract is checked on the top of the stack. When one fails, a binary search with that contract alone finds
//! the run that breaks it. So one spoiler among N runs costs two rounds of N checks, and log N checks in between.

use vouchsafe_host::error::Result;

use super::{
    checker::{Checker, Gate},
    stack::Stack,
};

/// Afterwards, the top of the stack has passed the checks of every run that is still in it.
pub(super) fn remove<'a>(stack: &mut Stack<'a>, checker: &mut Checker<'a>) -> Result<()> {
    // Several runs may break one contract, and finding each must not cost a whole round.
    let mut failed_before: Vec<Gate> = Vec::new();
    'round: loop {
        stack.extend_to(usize::MAX)?;
        failed_before
            .retain(|gate| gate.has_landed || stack.steps.iter().any(|it| it.run.id() == gate.run.id()));
        for gate in &failed_before {
            if remove_spoiler_of(*gate, stack, checker)? {
                continue 'round;
            }
        }
        failed_before.clear();
        for gate in checker.landed_meanwhile(&stack.steps)? {
            if remove_spoiler_of(gate, stack, checker)? {
                failed_before.push(gate);
            }
        }
        // After a removal the stack grows again in doubling strides, since the next run may well fail too.
        let mut stride = 1;
        for index in 0..stack.runs.len() {
            if !stack.has_considered(index) {
                stack.extend_to(index + stride)?;
                stride *= 2;
            }
            let gate = Gate { run: stack.runs[index], has_landed: false };
            if stack.has_step(index) && remove_spoiler_of(gate, stack, checker)? {
                failed_before.push(gate);
                stride = 1;
            }
        }
        if failed_before.is_empty() {
            return Ok(());
        }
    }
}

/// If the top of the stack fails `gate`, takes off the step at which it begins to fail. Returns whether it did.
fn remove_spoiler_of(gate: Gate, stack: &mut Stack, checker: &mut Checker) -> Result<bool> {
    let Some(mut refusal) = checker.check(gate, &stack.steps)? else { return Ok(false) };
    // Checks need not pass before the first run that they are for.
    let mut low = 0;
    while !gate.has_landed && !checker.have_same_checks(gate.run, stack.steps[low].run)? {
        low += 1;
    }
    let mut high = stack.steps.len() - 1;
    while low < high {
        let middle = low.midpoint(high);
        match checker.check(gate, &stack.steps[..=middle])? {
            Some(earlier) => (high, refusal) = (middle, earlier),
            None => low = middle + 1,
        }
    }
    stack.take_off(high, refusal);
    Ok(true)
}

//! The generator, with a stronger one for later cycles and a fallback for when one is unavailable.

use std::time::Duration;

use vouchsafe_core::{
    fault::Cause,
    settings::Settings,
    span::Span,
    turn::{AgentEvent, AgentInfo, Role, Turn, TurnEnd},
};

use crate::{
    Agent, Observer, OpenError, TurnRequest,
    catalog::{check_budget, open},
};

const STRONGER_FROM_CYCLE: u32 = 3;
/// The longest wait for a usage limit while another agent could work.
const SHORT_WAIT: Span = Span::minutes(2);

/// Opens an agent for a role in a run. It refuses limits that cannot be enforced, and a generator comes with its stand-ins.
pub fn open_as(role: Role, name: &str, settings: &Settings) -> Result<Box<dyn Agent>, OpenError> {
    let member = |name: &str| -> Result<Member, OpenError> {
        let mut short_wait = settings.clone();
        short_wait.limits.max_wait = settings.limits.max_wait.min(SHORT_WAIT);
        let member = Member { full_wait: open(name, settings)?, short_wait: open(name, &short_wait)? };
        check_budget(role, name, settings).map(|()| member)
    };
    let usual = member(name)?;
    if role != Role::Generator {
        return Ok(usual.full_wait);
    }
    Ok(Box::new(Generators {
        usual,
        stronger: settings.stronger_generator.as_deref().map(member).transpose()?,
        stronger_from_cycle: settings.stronger_from_cycle.unwrap_or(STRONGER_FROM_CYCLE),
        fallback: settings.fallback_generator.as_deref().map(member).transpose()?,
    }))
}

struct Member {
    full_wait: Box<dyn Agent>,
    short_wait: Box<dyn Agent>,
}

struct Generators {
    usual: Member,
    stronger: Option<Member>,
    stronger_from_cycle: u32,
    fallback: Option<Member>,
}

impl Agent for Generators {
    fn info(&self) -> &AgentInfo {
        self.usual.full_wait.info()
    }

    fn take_turn(&self, request: &TurnRequest, observer: Observer) -> Turn {
        let due = self
            .stronger
            .as_ref()
            .filter(|_| request.cycle >= self.stronger_from_cycle)
            .unwrap_or(&self.usual);
        let Some(fallback) = &self.fallback else {
            return self.give_turn(&*due.full_wait, request, None, observer);
        };
        let first = self.give_turn(&*due.short_wait, request, None, observer);
        let TurnEnd::Fault { fault } = &first.end else { return first };
        let is_worth_waiting = fault.cause == Cause::UsageLimit || fault.retry_at.is_some();
        let stand_in = if is_worth_waiting { &fallback.short_wait } else { &fallback.full_wait };
        observer(&AgentEvent::Notice {
            text: format!("{} is unavailable: {}", due.full_wait.info().name, fault.detail),
        });
        let second = self.give_turn(&**stand_in, request, Some(&first), observer);
        match second.end {
            TurnEnd::Fault { .. } if is_worth_waiting => {
                self.give_turn(&*due.full_wait, request, Some(&second), observer)
            }
            _ => second,
        }
    }
}

impl Generators {
    /// `before` is what this turn has already taken, and is counted in.
    fn give_turn(
        &self,
        agent: &dyn Agent,
        request: &TurnRequest,
        before: Option<&Turn>,
        observer: Observer,
    ) -> Turn {
        let (used, took) = before.map(|turn| (turn.usage, turn.duration_ms)).unwrap_or_default();
        let stand_in = Some(agent.info()).filter(|info| info.name != self.info().name);
        if let Some(info) = stand_in {
            observer(&AgentEvent::Notice { text: format!("{} takes this turn", info.name) });
        }
        // A stand-in's sessions carry its name, so that no agent is asked to resume another's.
        let owner = stand_in.map(|info| info.name.as_str());
        let tagged = |id: &str| owner.map_or_else(|| id.to_owned(), |name| format!("{name}\t{id}"));
        let resume = request.resume.and_then(|(session, message)| {
            let (name, id) = session.split_once('\t').map_or((None, session), |(name, id)| (Some(name), id));
            (name == owner).then_some((id, message))
        });
        let allowance = request.allowance.after(used, Duration::from_millis(took));
        let turn =
            agent.take_turn(
                &TurnRequest { resume, allowance, ..request.clone() },
                &mut |event| match event {
                    AgentEvent::Session { id } => observer(&AgentEvent::Session { id: tagged(id) }),
                    AgentEvent::Usage { usage } => observer(&AgentEvent::Usage { usage: used + *usage }),
                    other => observer(other),
                },
            );
        // What one agent ran, the next may rightly report.
        let earlier = before.and_then(|turn| turn.commands.clone()).unwrap_or_default();
        Turn {
            stand_in: stand_in.cloned(),
            session: turn.session.as_deref().map(tagged),
            usage: used + turn.usage,
            duration_ms: took + turn.duration_ms,
            commands: turn.commands.map(|commands| [earlier, commands].concat()),
            ..turn
        }
    }
}

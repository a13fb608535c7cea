//! The clock for time limits. It stands still while this process is suspended.
//!
//! Nothing tells a process that it was stopped by SIGSTOP, or that the laptop slept. So a thread reads the system's
//! clocks several times a second, and a long gap between two readings counts as time spent suspended.

use std::{
    ops::{Add, Sub},
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
    thread,
    time::{self, Duration, SystemTime},
};

const TICK: Duration = Duration::from_millis(100);
/// A busy machine can delay the thread by less than this.
const LONGEST_TICK: Duration = Duration::from_millis(750);

/// A moment of the time for which this process has been running. It is used like [`std::time::Instant`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(Duration);

impl Instant {
    pub fn now() -> Self {
        Self(read().running)
    }

    pub fn elapsed(&self) -> Duration {
        Self::now() - *self
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    fn add(self, length: Duration) -> Self {
        Self(self.0.saturating_add(length))
    }
}

/// The difference is zero if `earlier` is in fact later.
impl Sub for Instant {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        self.0.saturating_sub(earlier.0)
    }
}

/// How much time of day has passed while this process was suspended, since the clock was first read.
pub fn suspended() -> Duration {
    read().suspended
}

struct Clock {
    last_reading: (time::Instant, SystemTime),
    running: Duration,
    suspended: Duration,
}

impl Clock {
    /// The monotonic clock goes on under SIGSTOP but not during sleep. The time of day goes on in both.
    fn advance(&mut self, monotonic: Duration, time_of_day: Duration) {
        let ran = if monotonic > LONGEST_TICK { TICK } else { monotonic };
        self.running += ran;
        if time_of_day > LONGEST_TICK {
            self.suspended += time_of_day.saturating_sub(ran);
        }
    }
}

fn read() -> MutexGuard<'static, Clock> {
    static CLOCK: LazyLock<Mutex<Clock>> = LazyLock::new(|| {
        thread::spawn(|| {
            loop {
                thread::sleep(TICK);
                drop(read());
            }
        });
        let last_reading = (time::Instant::now(), SystemTime::now());
        Mutex::new(Clock { last_reading, running: Duration::ZERO, suspended: Duration::ZERO })
    });
    let mut clock = CLOCK.lock().unwrap_or_else(PoisonError::into_inner);
    let now = (time::Instant::now(), SystemTime::now());
    let before = std::mem::replace(&mut clock.last_reading, now);
    clock.advance(now.0 - before.0, now.1.duration_since(before.1).unwrap_or_default());
    clock
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_a_stop_nor_a_sleep_counts_as_running() {
        let hour = Duration::from_secs(3600);
        for (monotonic, time_of_day, suspended) in
            [(TICK, TICK, Duration::ZERO), (hour + TICK, hour + TICK, hour), (TICK, hour + TICK, hour)]
        {
            let last_reading = (time::Instant::now(), SystemTime::now());
            let mut clock = Clock { last_reading, running: Duration::ZERO, suspended: Duration::ZERO };
            clock.advance(monotonic, time_of_day);
            assert_eq!((clock.running, clock.suspended), (TICK, suspended));
        }
    }
}

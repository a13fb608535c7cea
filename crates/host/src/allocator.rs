//! Keeps a long queue's memory from creeping up.

/// glibc gives threads up to eight heaps a core, and each keeps the most that it ever held. Our threads mostly wait,
/// so one heap serves them all. Call this before any thread starts.
#[allow(unsafe_code)]
pub fn share_one_heap() {
    // SAFETY: `mallopt` takes two integers, and only changes a setting of the allocator.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

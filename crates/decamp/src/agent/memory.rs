//! Settings of the C library's allocator.

/// glibc gives threads up to eight heaps a core, and what is freed in one is of no use to the others.
/// An agent's records are made and dropped on any thread, so one heap a core wastes far less.
///
/// Left alone, it also moves large buffers into those heaps once one has been freed, where the holes
/// that they leave are never given back.
#[cfg(target_env = "gnu")]
#[expect(unsafe_code)]
pub fn share_heaps() {
    let cores = std::thread::available_parallelism().map_or(1, std::num::NonZero::get);
    // SAFETY: the calls take two numbers each, and no other thread exists yet.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, cores.try_into().unwrap_or(i32::MAX));
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10);
    }
}

#[cfg(not(target_env = "gnu"))]
pub fn share_heaps() {}

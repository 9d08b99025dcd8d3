//! Talking to Valgrind from a program that runs under it.

/// Makes a client request, and gives the tool's answer. Outside Valgrind that is zero.
///
/// # Safety
///
/// The tool may read and write through `argument` for as long as the request's own contract says.
#[cfg(target_arch = "x86_64")]
pub unsafe fn client_request<T>(request: u64, argument: *const T) -> u64 {
    let arguments = [request, argument as u64, 0, 0, 0, 0];
    let mut result = 0;
    // SAFETY: the rotations add up to nothing, so that only Valgrind sees a meaning in them.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") arguments.as_ptr(), inout("rdx") result, options(nostack),
        );
    }
    result
}

/// Our tool is built for x64 only, so nothing answers here.
///
/// # Safety
///
/// As on x64.
#[cfg(not(target_arch = "x86_64"))]
pub unsafe fn client_request<T>(_request: u64, _argument: *const T) -> u64 {
    0
}

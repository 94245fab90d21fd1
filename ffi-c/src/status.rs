//! Status codes.

/// The outcome of a call. Expect new values in later releases.
pub type trimtab_status = u32;

/// The call succeeded.
pub const TRIMTAB_OK: trimtab_status = 0;
/// A pointer that is needed is null.
pub const TRIMTAB_NULL: trimtab_status = 1;
/// A pointer is not aligned for its type, or memory not to `TRIMTAB_ALIGN`.
pub const TRIMTAB_MISALIGNED: trimtab_status = 2;
/// Memory or a buffer is too small.
pub const TRIMTAB_TOO_SMALL: trimtab_status = 3;
/// The memory was not initialised by this build of the library.
pub const TRIMTAB_UNINITIALISED: trimtab_status = 4;
/// A struct's `size` or an array's stride is wrong, or a field that this release does not know is set.
pub const TRIMTAB_BAD_SIZE: trimtab_status = 5;
/// A kind, phase, flag or index is not one that this release knows.
pub const TRIMTAB_UNKNOWN_VALUE: trimtab_status = 6;
/// A setting is unknown, misplaced, out of range or contradicts another.
pub const TRIMTAB_BAD_POLICY: trimtab_status = 7;
/// An observation does not fit the policy or itself.
pub const TRIMTAB_BAD_OBSERVATION: trimtab_status = 8;
/// Stored bytes end early.
pub const TRIMTAB_TRUNCATED: trimtab_status = 9;
/// Stored bytes are damaged, or are not what was asked for.
pub const TRIMTAB_CORRUPT: trimtab_status = 10;
/// Stored bytes come from a later release.
pub const TRIMTAB_TOO_NEW: trimtab_status = 11;
/// There is nothing to give: no decision yet, or an alert that is not raised.
pub const TRIMTAB_ABSENT: trimtab_status = 12;
/// The request is not admitted.
pub const TRIMTAB_SHED: trimtab_status = 13;
/// The request is to wait for a replica.
pub const TRIMTAB_HOLD: trimtab_status = 14;
/// The peer may not sync.
pub const TRIMTAB_FORBIDDEN: trimtab_status = 15;
/// The proxy is following another sender's orders.
pub const TRIMTAB_CONFLICT: trimtab_status = 16;

pub(crate) const fn meaning(status: trimtab_status) -> &'static str {
    match status {
        TRIMTAB_OK => "ok",
        TRIMTAB_NULL => "a pointer is null",
        TRIMTAB_MISALIGNED => "a pointer is misaligned",
        TRIMTAB_TOO_SMALL => "the memory or buffer is too small",
        TRIMTAB_UNINITIALISED => "the memory is not initialised",
        TRIMTAB_BAD_SIZE => "a struct's size or an array's stride is wrong",
        TRIMTAB_UNKNOWN_VALUE => "a kind, phase, flag or index is unknown",
        TRIMTAB_BAD_POLICY => "the policy is not valid",
        TRIMTAB_BAD_OBSERVATION => "the observation is not valid",
        TRIMTAB_TRUNCATED => "the stored bytes are cut short",
        TRIMTAB_CORRUPT => "the bytes are damaged, or of another kind",
        TRIMTAB_TOO_NEW => "the stored bytes are from a later release",
        TRIMTAB_ABSENT => "there is nothing to give",
        TRIMTAB_SHED => "the request is not admitted",
        TRIMTAB_HOLD => "the request is to wait",
        TRIMTAB_FORBIDDEN => "the peer may not sync",
        TRIMTAB_CONFLICT => "the proxy obeys another",
        _ => "unknown status",
    }
}

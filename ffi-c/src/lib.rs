//! The C ABI. It checks pointers and sizes, translates, and decides nothing.
//!
//! Every function that takes pointers relies on each being null or valid for the length given with it, and on no
//! two calls using one controller at once.
#![no_std]
#![allow(non_camel_case_types, clippy::missing_safety_doc)]
#![warn(clippy::indexing_slicing, clippy::unwrap_used, clippy::undocumented_unsafe_blocks)]

// Only the `c` profile aborts. Tests and lints build with unwinding, which needs std.
#[cfg(panic = "unwind")]
extern crate std;

pub mod arena;
pub mod controller;
pub mod decision;
#[cfg(feature = "forecast")]
pub mod forecast;
pub mod message;
#[cfg(feature = "meter")]
pub mod meter;
pub mod observation;
mod pointer;
#[cfg(feature = "meter")]
pub mod proxy;
pub mod settings;
pub mod status;
#[cfg(feature = "stored")]
pub mod stored;
#[cfg(feature = "meter")]
pub mod tick;
#[cfg(feature = "vertical")]
pub mod vertical;

#[cfg(panic = "abort")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    #[cfg(feature = "panic-proof")]
    {
        // Nothing defines this, so a program links only if the optimiser has removed every path to a panic.
        unsafe extern "C" {
            /// cbindgen:ignore
            safe fn a_panic_path_remains_in_trimtab() -> !;
        }
        a_panic_path_remains_in_trimtab()
    }
    #[cfg(not(feature = "panic-proof"))]
    loop {
        core::hint::spin_loop();
    }
}

//! Each module uses every public item of one release as that release declared it. `../rust_api.py` writes them.
#![allow(dead_code, unused_parens, clippy::all)]

extern crate alloc;

#[rustfmt::skip]
mod v0_1_0;
#[rustfmt::skip]
mod v0_2_0;

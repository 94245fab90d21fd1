//! Accounts as deflated JSON. They repeat each other, so fifty take a few kilobytes of an Autoscaler's status.

use miniz_oxide::deflate::compress_to_vec_zlib;
use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;

use super::Account;

/// An object of the API may take about a megabyte in all.
const MAX_PACKED_BYTES: usize = 256 << 10;
const MAX_UNPACKED_BYTES: usize = 8 << 20;
const LEVEL: u8 = 6;

/// Leaves out the oldest if they do not fit.
pub fn pack(mut accounts: &[Account]) -> Vec<u8> {
    loop {
        let json = serde_json::to_vec(accounts).expect("every key is text");
        let packed = (json.len() <= MAX_UNPACKED_BYTES).then(|| compress_to_vec_zlib(&json, LEVEL));
        match packed.filter(|packed| packed.len() <= MAX_PACKED_BYTES) {
            Some(packed) => return packed,
            None => accounts = &accounts[accounts.len().div_ceil(4)..],
        }
    }
}

pub fn unpack(packed: &[u8]) -> Result<Vec<Account>, String> {
    if packed.is_empty() {
        return Ok(Vec::new());
    }
    let json = decompress_to_vec_zlib_with_limit(packed, MAX_UNPACKED_BYTES).ok();
    json.and_then(|json| serde_json::from_slice(&json).ok()).ok_or_else(|| "the stored changes are damaged".into())
}

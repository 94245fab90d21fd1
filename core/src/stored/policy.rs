//! A stored policy: one record for each setting.

use super::frame;
use crate::error::{Error, ErrorKind};
use crate::keys::Key;
use crate::policy::Policy;
use crate::record::{self, Writer, skip_unknown};
use crate::settings::Source;

const KIND: u8 = b'P';

pub(crate) fn write(writer: &mut Writer, source: Source) {
    frame::write(writer, KIND, &|writer| source.encode(writer));
}

impl<'a> Policy<'a> {
    /// Opens and checks a policy that `trimtab export` or [`to_bytes`](Self::to_bytes) stored.
    pub fn from_bytes(bytes: &'a [u8]) -> Result<Self, Error> {
        if !frame::may_begin(bytes) {
            let problem =
                "this is not an exported policy: make one from YAML or JSON with `trimtab export FILE -o policy.bin`";
            return Err(Error::new(ErrorKind::Corrupt, problem));
        }
        let records = frame::open_only(bytes, KIND, "the stored bytes are not a policy")?;
        // The keys of a rule that this build lacks are not from a later release, and the check names that rule.
        let keys = records.map(|(tag, _)| Key(tag)).take_while(|key| !key.opens_absent_rule());
        keys.filter(|key| key.kind().is_none()).try_for_each(|key| skip_unknown(key.0))?;
        Self::check(Source::Records(records.0))
    }

    /// The length of the stored policy.
    pub fn stored_len(&self) -> usize {
        record::measure(&|writer| write(writer, self.source))
    }

    /// Stores the policy at the start of `buffer`, and gives its length.
    pub fn to_bytes(&self, buffer: &mut [u8]) -> Result<usize, Error> {
        record::fill(buffer, &|writer| write(writer, self.source))
    }
}

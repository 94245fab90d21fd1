//! Who may read a proxy's page and give it orders.

/// The sender of a request for the page.
#[derive(Clone, Copy, Debug, Default)]
pub struct Peer<'a> {
    /// It is on loopback, and the request shows no sign of having been passed on or of coming from a browser.
    pub is_local: bool,
    /// The value of its `Authorization` header.
    pub authorization: &'a [u8],
}

impl Peer<'_> {
    /// A proxy that has a `token` asks it of everyone, since a sidecar makes every peer look local.
    pub(super) fn is_trusted(&self, token: &[u8]) -> bool {
        let Some((scheme, proof)) = self.authorization.split_at_checked(7).filter(|_| !token.is_empty()) else {
            return self.is_local && token.is_empty();
        };
        // The time that this takes does not say how much was right.
        let difference =
            proof.iter().zip(token).fold(0, |all, (given, wanted)| core::hint::black_box(all | given ^ wanted));
        scheme.eq_ignore_ascii_case(b"bearer ") && proof.len() == token.len() && difference == 0
    }
}

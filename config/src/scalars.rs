//! Numbers as they are typed.

/// A decimal number. Underscores may group its digits.
pub(crate) fn decimal(text: &str) -> Option<f64> {
    let is_digit = |character: char| character.is_ascii_digit();
    let groups = |(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit);
    text.match_indices('_').all(groups).then(|| text.replace('_', "").parse().ok())?
}

/// `60%` as 0.6.
pub(crate) fn percentage(text: &str) -> Option<f64> {
    // Dividing by 100 would round twice, and give other bytes than the share typed as a decimal.
    decimal(&format!("{}e-2", text.strip_suffix('%')?.trim_end()))
}

/// The digits of a multiple such as `1.5x`.
pub(crate) fn multiple(text: &str) -> Option<&str> {
    let digits = text.trim().strip_suffix(['x', 'X', '×'])?.trim_end();
    (!digits.is_empty() && digits.chars().all(|character| character.is_ascii_digit() || character == '.'))
        .then_some(digits)
}

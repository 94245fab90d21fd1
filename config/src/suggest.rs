//! What a misspelt name may have been meant as.

/// Ends the message about an unknown `name`: `did you mean min?`, or `expected one of max, min` if none is close.
pub fn suggest(name: &str, known: &[&str]) -> String {
    // The first measure finds slips of the hand, and the second a name that begins right, such as `maxReplicas`.
    let meant = closest(name, known.iter().copied(), strsim::normalized_damerau_levenshtein, 0.6)
        .or_else(|| closest(name, known.iter().copied(), strsim::jaro_winkler, 0.8));
    meant.map_or_else(|| format!("expected one of {}", known.join(", ")), |meant| format!("did you mean {meant}?"))
}

/// The one of `known` that is most like `name`, whatever the case, if `likeness` gives it at least `least`.
pub(crate) fn closest<'a>(
    name: &str,
    known: impl Iterator<Item = &'a str>,
    likeness: fn(&str, &str) -> f64,
    least: f64,
) -> Option<&'a str> {
    // No known name is half as long, and the measures take time in proportion to the length.
    const MAX_CHARACTERS: usize = 80;
    let name = name.chars().take(MAX_CHARACTERS).collect::<String>().to_lowercase();
    let scored = known.map(|other| (likeness(&name, &other.to_lowercase()), other));
    scored.filter(|&(score, _)| score >= least).min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, other)| other)
}

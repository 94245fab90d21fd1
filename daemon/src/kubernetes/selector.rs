//! Label selectors, as the text that a Scale has.

use kube::core::{Expression, Selector};

/// Reads `app=web,tier in (a,b),!canary`.
pub fn parse(text: &str) -> Option<Selector> {
    let mut is_in_set = false;
    let ends_term = |character| {
        is_in_set = character == '(' || (is_in_set && character != ')');
        character == ',' && !is_in_set
    };
    text.split(ends_term).map(term).collect()
}

fn term(text: &str) -> Option<Expression> {
    let word = |text: &str| {
        let is_plain = |character: char| character.is_ascii_alphanumeric() || "-_./".contains(character);
        text.trim().chars().all(is_plain).then(|| text.trim().to_owned())
    };
    let key = |text| word(text).filter(|key| !key.is_empty());
    if let Some((head, set)) = text.split_once('(') {
        let set = set.trim().strip_suffix(')')?.split(',').map(word).collect::<Option<_>>()?;
        return match head.trim().rsplit_once(' ')? {
            (name, "in") => Some(Expression::In(key(name)?, set)),
            (name, "notin") => Some(Expression::NotIn(key(name)?, set)),
            _ => None,
        };
    }
    Some(match (text.split_once("!="), text.split_once("==").or(text.split_once('=')), text.trim().strip_prefix('!')) {
        (Some((name, value)), ..) => Expression::NotEqual(key(name)?, word(value)?),
        (_, Some((name, value)), _) => Expression::Equal(key(name)?, word(value)?),
        (.., Some(name)) => Expression::DoesNotExist(key(name)?),
        _ => Expression::Exists(key(text)?),
    })
}

/// The query that asks for what `selector` selects.
pub fn query(selector: &str) -> String {
    form_urlencoded::Serializer::new(String::new()).append_pair("labelSelector", selector).finish()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use kube::core::SelectorExt;

    use super::*;

    #[test]
    fn every_operator_selects() {
        let labels =
            BTreeMap::from([("app", "web"), ("a.io/tier", "b")].map(|(key, value)| (key.into(), value.into())));
        let selects = |text| parse(text).map(|selector| selector.matches(&labels));
        for text in ["app=web", "app == web", "app!=db,x!=y", "a.io/tier in (a, b),app", "!x,app notin (db,mq)"] {
            assert_eq!(selects(text), Some(true), "{text}");
        }
        for text in ["app=db", "app=web,x", "a.io/tier notin (a,b)", "!app", "app!=web", "app="] {
            assert_eq!(selects(text), Some(false), "{text}");
        }
        for text in ["", "app=web,", "app in (a", "app of (a)", "map[app:web]", "<none>"] {
            assert_eq!(selects(text), None, "{text}");
        }
    }
}

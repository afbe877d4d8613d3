//! Small pieces of wording.

use itertools::Itertools;
use sha2::{Digest, Sha256};
use std::fmt::Display;

/// Prints a note or progress line. A closed terminal must not end a campaign, so errors are dropped.
#[macro_export]
macro_rules! note {
    ($($words:tt)*) => {{
        use std::io::Write;
        let _ = writeln!(std::io::stderr(), "{}", $crate::text::printable(&format!($($words)*)));
    }};
}

/// Keeps text from logs and labels from steering a terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() && !matches!(c, '\n' | '\t') { '\u{fffd}' } else { c }).collect()
}

pub fn count(number: usize, noun: &str) -> String {
    let ending = if noun.ends_with("ch") { "es" } else { "s" };
    format!("{number} {noun}{}", if number == 1 { "" } else { ending })
}

/// Lists at most `limit` items, and counts the rest.
pub fn some_of<T: Display>(items: &[T], limit: usize) -> String {
    let shown = items.iter().take(limit).join(", ");
    if items.len() > limit { format!("{shown} and {} more", items.len() - limit) } else { shown }
}

pub fn shorten(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_string(),
    }
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn digest(content: impl AsRef<[u8]>) -> String {
    hex(&Sha256::digest(content))
}

/// A name that is safe in paths and URLs. A name that had to change gains a hash, to stay distinct.
pub fn slug(name: &str) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_' | '+');
    let pieces = name.split(|c| !is_safe(c)).filter(|piece| !piece.is_empty()).join("-");
    let safe: String = pieces.trim_start_matches(['.', '-', '+']).chars().take(32).collect();
    match safe.as_str() {
        "" => digest(name)[..6].to_string(),
        same if same == name => safe,
        _ => format!("{safe}-{}", &digest(name)[..6]),
    }
}

/// A time ratio as a signed change: 1.031 is "+3.1%".
pub fn change(ratio: f64) -> String {
    let percent = (ratio - 1.0) * 100.0;
    match percent {
        _ if percent.abs() < 0.05 => "0.0%".into(),
        _ if percent >= 1e5 => "over +99999%".into(),
        _ if percent >= 100.0 => format!("{percent:+.0}%"),
        _ => format!("{percent:+.1}%"),
    }
}

/// A measurement with three or more significant digits and no exponent.
pub fn number(value: f64) -> String {
    let decimals = if value > 0.0 { (2.0 - value.log10().floor()).clamp(0.0, 9.0) } else { 0.0 };
    format!("{value:.*}", decimals as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slugs_are_safe_and_distinct() {
        assert_eq!(slug("rocky8.10"), "rocky8.10");
        assert_ne!(slug("a b"), slug("a/b"));
        for name in ["..", "../x", "-rf", "$(x)", "é"] {
            assert!(slug(name).starts_with(|c: char| c.is_ascii_alphanumeric()), "{name}");
            assert!(!slug(name).contains(['/', '$']));
        }
    }

    #[test]
    fn numbers_keep_three_digits() {
        assert_eq!([0.012345, 1.234, 24211.33].map(number), ["0.0123", "1.23", "24211"]);
        assert_eq!([1.031, 0.5, 1.0, 3.0].map(change), ["+3.1%", "-50.0%", "0.0%", "+200%"]);
    }
}

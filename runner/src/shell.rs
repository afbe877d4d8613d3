//! The one place where words are quoted for the shell.

use itertools::Itertools;
use std::borrow::Cow;

/// Text as one shell word that expands to nothing else.
pub fn quote(text: &str) -> Cow<'_, str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-+=.,:/@%".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''")).into()
    }
}

/// Text for the place after `code`, which may have opened a quote.
pub fn quote_after(code: &str, text: &str) -> String {
    let is_closed_by = |mark: &str| shlex::split(&format!("{code}{mark}")).is_some();
    if is_closed_by("") {
        quote(text).into()
    } else if is_closed_by("'") {
        text.replace('\'', r"'\''")
    } else {
        ["\\", "\"", "$", "`"]
            .iter()
            .fold(text.into(), |text, special| text.replace(special, &format!("\\{special}")))
    }
}

/// A command, as words that are already fit for a script.
#[derive(Clone, Debug, Default)]
pub struct Command(Vec<String>);

impl Command {
    pub fn new(program: &str) -> Self {
        Self::default().arg(program)
    }

    pub fn arg(mut self, text: impl AsRef<str>) -> Self {
        self.0.push(quote(text.as_ref()).into_owned());
        self
    }

    pub fn args(self, texts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        texts.into_iter().fold(self, Self::arg)
    }

    /// `flag value` for each of the values.
    pub fn options(self, flag: &str, values: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        values.into_iter().fold(self, |command, value| command.arg(flag).arg(value))
    }

    /// Shell code of our own, such as a variable. Never a user's text.
    pub fn code(mut self, code: impl Into<String>) -> Self {
        self.0.push(code.into());
        self
    }

    pub fn then(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn words(&self) -> &[String] {
        &self.0
    }
}

/// Lines that export each variable, with `prefix` before its name. The names have been checked.
pub fn exports<'a>(
    prefix: &str,
    variables: impl IntoIterator<Item = (&'a String, &'a String)>,
) -> Vec<Command> {
    let export = |(name, value): (&String, &String)| {
        Command::new("export").code(format!("{prefix}{name}={}", quote(value)))
    };
    variables.into_iter().map(export).collect()
}

impl std::fmt::Display for Command {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.iter().format(" ").fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded(40))]
        #[test]
        fn bash_reads_back_what_was_quoted(texts in prop::collection::vec(r#"[ -~\n\té'"$`\\]{0,12}"#, 1..20)) {
            let line = Command::new("printf").arg(r"%s\0").args(&texts).to_string();
            let output = std::process::Command::new("bash").args(["-c", &line]).output().unwrap();
            let expected: String = texts.iter().map(|text| format!("{text}\0")).collect();
            prop_assert_eq!(String::from_utf8(output.stdout).unwrap(), expected);
        }

        #[test]
        fn text_stays_text_within_quotes(text in r#"[ -~'"$`\\]{0,12}"#, mark in "['\"]?") {
            let code = format!("printf %s {mark}a");
            let line = format!("{code}{}{mark}", quote_after(&code, &text));
            let output = std::process::Command::new("bash").args(["-c", &line]).output().unwrap();
            prop_assert_eq!(String::from_utf8(output.stdout).unwrap(), format!("a{text}"));
        }
    }
}

//! The `@mpimatrix` lines that the job script, the rank wrapper and the kernel write.

use std::str::FromStr;

const MARK: &str = "@mpimatrix\t";

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub kind: &'a str,
    fields: &'a str,
}

pub fn is_record(line: &str) -> bool {
    line.contains(MARK)
}

/// Skips whatever a launcher put before a line, and any line that was cut short.
pub fn records(text: &str) -> impl Iterator<Item = Record<'_>> {
    text.lines().filter_map(|line| {
        let body = line.rsplit_once(MARK)?.1.strip_suffix("\t;")?;
        let (kind, fields) = body.split_once('\t').unwrap_or((body, ""));
        Some(Record { kind, fields })
    })
}

impl<'a> Record<'a> {
    pub fn get(self, key: &str) -> Option<&'a str> {
        self.fields.split('\t').find_map(|field| field.strip_prefix(key)?.strip_prefix('='))
    }

    pub fn text(self, key: &str) -> String {
        self.get(key).unwrap_or_default().into()
    }

    pub fn number<T: FromStr>(self, key: &str) -> Option<T> {
        self.get(key)?.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prefixes_are_skipped_and_cut_lines_dropped() {
        let text = " 0: @mpimatrix\tresult\tvalue=1.5\t;\n@mpimatrix\tresult\tvalue=2@mpimatrix\tend\t;\n@mpimatrix\tresult\tvalue=31";
        let found: Vec<_> =
            records(text).map(|record| (record.kind, record.number::<f64>("value"))).collect();
        assert_eq!(found, [("result", Some(1.5)), ("end", None)]);
    }
}

//! Numbers, durations and untrusted text, as people read them.

/// Three significant digits, or all the whole ones.
pub fn number(value: f64) -> String {
    digits(value, 3)
}

/// Two numbers, with as many digits as it takes to tell them apart.
pub fn apart(first: f64, second: f64) -> (String, String) {
    let both = |significant| (digits(first, significant), digits(second, significant));
    (3..9).map(both).find(|(first, second)| first != second).unwrap_or_else(|| both(3))
}

fn digits(value: f64, significant: i32) -> String {
    if value.fract() == 0.0 {
        return format!("{value:.0}");
    }
    let decimals = (significant - 1 - value.abs().log10().floor() as i32).clamp(0, 15) as usize;
    format!("{value:.decimals$}")
}

pub fn percent(share: f64) -> String {
    let decimals = usize::from(share.abs() < 0.0995 || (0.995..1.0).contains(&share.abs()));
    format!("{:.decimals$}%", share * 100.0)
}

/// Such as "−13%". There is none from zero.
pub fn relative_change(before: f64, after: f64) -> Option<String> {
    (before != 0.0).then(|| signed_percent((after - before) / before.abs()))
}

pub fn signed_percent(share: f64) -> String {
    format!("{}{}", if share < 0.0 { '−' } else { '+' }, percent(share.abs()))
}

pub fn duration(seconds: f64) -> String {
    match seconds.max(0.0) {
        seconds @ ..90.0 => format!("{seconds:.0} s"),
        seconds @ ..5400.0 => format!("{:.0} min", seconds / 60.0),
        seconds @ ..259_200.0 => format!("{:.0} h", seconds / 3600.0),
        seconds => format!("{:.0} days", seconds / 86400.0),
    }
}

pub fn count(amount: usize, noun: &str) -> String {
    format!("{amount} {noun}{}", if amount == 1 { "" } else { "s" })
}

/// The first few names, and how many more there are.
pub fn some(names: &[String]) -> String {
    match names.split_at_checked(5) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

pub fn clip(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Replaces the characters that would steer a terminal, or reorder the text around them.
pub fn inert(text: &str) -> String {
    let steers = |c: char| {
        c.is_control() && !matches!(c, '\n' | '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.replace("\r\n", "\n").replace(steers, "\u{fffd}")
}

/// Text that cannot pass for a second line of the board, a brief or a commit message.
pub fn one_line(text: &str) -> String {
    inert(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// A file's text, whichever editor has saved it.
pub fn plain(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// The cells of a row of a Markdown table.
pub fn cells(line: &str) -> Vec<String> {
    let row = line.trim().strip_prefix('|').unwrap_or(line.trim()).replace("\\|", "\n");
    row.split_terminator('|').map(|cell| cell.replace('\n', "|").trim().into()).collect()
}

/// Whether it is the row of dashes under a table's headings.
pub fn is_under_headings(line: &str) -> bool {
    line.contains('|') && line.contains('-') && line.chars().all(|c| "|-:".contains(c) || c.is_whitespace())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_the_digits_that_matter() {
        assert_eq!(
            [68.24, 104.0, 0.001234, 12345.6, -2.4159].map(number),
            ["68.2", "104", "0.00123", "12346", "-2.42"]
        );
        assert_eq!(apart(0.91231, 0.91238), ("0.9123".into(), "0.9124".into()));
        assert_eq!(relative_change(68.2, 59.6).as_deref(), Some("−13%"));
        assert_eq!(relative_change(1000.0, 2.0).as_deref(), Some("−99.8%"));
        assert_eq!(relative_change(0.0, 1.0), None);
    }

    #[test]
    fn untrusted_text_cannot_steer_a_terminal_or_start_a_line() {
        assert_eq!(one_line("a\n## b\r\x1b[2J\u{202e}c"), "a ## b �[2J�c");
    }
}

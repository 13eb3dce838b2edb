//! Text from users and their programs, on its way in and out.

use std::borrow::Cow;

/// `text` with its control characters escaped, so that it cannot steer a terminal. Tabs stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    let unsafe_to_show = |c: char| c.is_control() && c != '\t';
    if !text.contains(unsafe_to_show) {
        return text.into();
    }
    text.chars().map(|c| if unsafe_to_show(c) { c.escape_default().collect() } else { c.to_string() }).collect()
}

/// The text of a source file or script, without a byte order mark, and with each line ended by `\n`.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let text = String::from_utf8_lossy(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes));
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text }
}

/// `1 word` or `3 words`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The candidate that `typed` most likely was a slip for, if any is close.
pub fn nearest<T: AsRef<str>>(typed: &str, candidates: impl IntoIterator<Item = T>) -> Option<T> {
    const LONGEST_NAME: usize = 256;
    let typed = Some(typed.to_lowercase()).filter(|typed| typed.len() <= LONGEST_NAME)?;
    let allowed = typed.len().div_ceil(3);
    candidates
        .into_iter()
        .filter(|candidate| candidate.as_ref().len().abs_diff(typed.len()) <= allowed)
        .map(|candidate| (strsim::osa_distance(&typed, &candidate.as_ref().to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

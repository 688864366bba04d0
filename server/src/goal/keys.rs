//! Between a key of conclave.toml and the text that a person types for it.

use anyhow::{Context, Result, ensure};
use conclave_protocol::Answers;
use toml_edit::{Array, Item, Key, RawString, TableLike, Value};

#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    /// A list, one item a line.
    Lines,
    /// A list, as a shell would split it.
    Words,
    /// With what an error calls it.
    Number(&'static str),
    Flag,
}

/// Browsers send line ends as CRLF.
pub fn plain(text: &str) -> String {
    text.trim().replace("\r\n", "\n")
}

/// A key with a dot is in a table under `root`. One that is not set reads as empty.
pub fn read(root: &dyn TableLike, keys: &[(&str, Kind)]) -> Answers {
    let text = |key: &str, kind: Kind| {
        let item = key.split_once('.').map_or(root.get(key), |(table, key)| root.get(table)?.get(key))?;
        let list = || item.as_array().into_iter().flatten().filter_map(Value::as_str);
        match kind {
            Kind::Text => item.as_str().map(String::from),
            Kind::Lines => Some(list().collect::<Vec<_>>().join("\n")),
            Kind::Words => shlex::try_join(list()).ok(),
            Kind::Number(_) => item.as_float().or(item.as_integer().map(|it| it as f64)).map(|it| it.to_string()),
            Kind::Flag => item.as_bool().map(|flag| flag.to_string()),
        }
    };
    keys.iter().map(|(key, kind)| (key.to_string(), plain(&text(key, *kind).unwrap_or_default()))).collect()
}

/// An empty answer removes its key. A finish line may be typed with its `unit`.
pub fn fill(root: &mut dyn TableLike, keys: &[(&str, Kind)], changes: &Answers, unit: &str) -> Result<()> {
    for (path, kind) in keys {
        let Some(text) = changes.get(*path).map(|text| plain(text)) else { continue };
        let (table, key): (&mut dyn TableLike, _) = match path.split_once('.') {
            Some((table, _)) if text.is_empty() && !root.contains_key(table) => continue,
            Some((table, key)) => {
                let table = root.entry(table).or_insert_with(toml_edit::table).as_table_like_mut();
                (table.with_context(|| format!("`{path}` is not in a table"))?, key)
            }
            None => (&mut *root, *path),
        };
        let old = table.get(key).and_then(Item::as_array).cloned().unwrap_or_default();
        let value = match kind {
            _ if text.is_empty() => None,
            Kind::Text => Some(text.into()),
            Kind::Lines => {
                let is_typable = old.iter().filter_map(Value::as_str).all(|item| !item.trim().contains('\n'));
                ensure!(is_typable, "An item of `{path}` has several lines, so edit that list in the file.");
                Some(relisted(&old, text.lines().map(str::trim).filter(|line| !line.is_empty())).into())
            }
            Kind::Words => {
                // A shell would take the rest for a comment.
                let words = shlex::split(&text.replace('#', "\u{e000}"))
                    .context("The command has a quote that is not closed.")?;
                Some(words.iter().map(|word| word.replace('\u{e000}', "#")).collect::<Array>().into())
            }
            Kind::Number(what) => {
                let digits = match key {
                    "target" => text.trim_end_matches(unit),
                    "hours" => text.trim_end_matches("hours").trim_end_matches('h'),
                    _ => text.trim_matches('$'),
                };
                let number =
                    digits.trim().parse::<i64>().map(Value::from).or(digits.trim().parse::<f64>().map(Value::from));
                Some(
                    number
                        .ok()
                        .with_context(|| format!("The {what} is `{text}`. Write a plain number, such as 1250.5."))?,
                )
            }
            Kind::Flag => Some((text == "true").into()),
        };
        put(table, key, value);
    }
    Ok(())
}

/// Keeps the comment that follows the old value.
fn put(table: &mut dyn TableLike, key: &str, value: Option<Value>) {
    match (table.get_mut(key).and_then(Item::as_value_mut), value) {
        (Some(old), Some(mut new)) => {
            *new.decor_mut() = old.decor().clone();
            *old = new;
        }
        (None, Some(new)) => drop(table.insert(key, new.into())),
        (_, None) => remove(table, key),
    }
}

/// The comments above it pass to the next key, or to the last.
fn remove(table: &mut dyn TableLike, key: &str) {
    let above =
        |key: Option<&Key>| key.and_then(|key| key.leaf_decor().prefix()?.as_str()).unwrap_or_default().to_owned();
    let (comments, place) = (above(table.key(key)), table.iter().position(|(name, _)| name == key));
    table.remove(key);
    let heir = table.iter().take(place.unwrap_or_default() + 1).last().map(|(name, _)| name.to_owned());
    let own = above(heir.as_ref().and_then(|name| table.key(name)));
    if let Some(mut heir) = heir.filter(|_| comments.contains('#')).and_then(|name| table.key_mut(&name)) {
        heir.leaf_decor_mut().set_prefix(comments + &own);
    }
}

/// A list in which each item that stays keeps the comments above and beside it.
fn relisted<'a>(old: &Array, items: impl Iterator<Item = &'a str>) -> Array {
    if !old.to_string().trim().contains('\n') {
        return items.collect();
    }
    let text = |raw: Option<&RawString>| raw.and_then(RawString::as_str).unwrap_or_default().to_owned();
    let last = text(old.iter().last().and_then(|item| item.decor().suffix())) + &text(Some(old.trailing()));
    let gaps: Vec<_> = old.iter().map(|item| text(item.decor().prefix())).chain([last]).collect();
    // The first line of a gap belongs to the item before it.
    let halves = |index: usize| gaps[index].split_at(gaps[index].find('\n').unwrap_or(0));
    let (mut list, mut beside) = (Array::new(), halves(0).0);
    for item in items {
        let kept = old.iter().enumerate().find(|(_, old)| old.as_str() == Some(item));
        let above = kept.map(|(index, _)| halves(index).1).filter(|above| above.contains('\n')).unwrap_or("\n  ");
        let value = kept.map_or(item.into(), |(_, old)| old.clone());
        list.push_formatted(value.decorated(format!("{beside}{above}"), ""));
        beside = kept.map_or("", |(index, _)| halves(index + 1).0);
    }
    list.set_trailing(format!(
        "{beside}{}",
        Some(halves(old.len()).1).filter(|end| end.contains('\n')).unwrap_or("\n")
    ));
    list.set_trailing_comma(true);
    list
}

//! Adds, edits and removes the members of conclave.toml.

use anyhow::{Context, Result, ensure};
use conclave_engine::Refusal;
use conclave_engine::config::{self, Provider};
use conclave_protocol::{Agent, Answers, DEAN};
use toml_edit::{ArrayOfTables, DocumentMut, Item, RawString, Table, TableLike};

use super::keys::{self, Kind};

pub const ROLES: [&str; 5] = ["cardinals", DEAN, "devils", "reviewers", "spares"];
const KEYS: [(&str, Kind); 9] = [
    ("name", Kind::Text),
    ("runner", Kind::Text),
    ("provider", Kind::Text),
    ("model", Kind::Text),
    ("command", Kind::Words),
    ("lane", Kind::Text),
    ("paths", Kind::Lines),
    ("persona", Kind::Text),
    ("fallback", Kind::Lines),
];

pub fn run_by(agent: &Agent) -> Answers {
    super::answers([("runner", agent.runner), ("provider", agent.provider)])
}

/// A role's members as tables of their own, however the file wrote them.
fn tables<'a>(document: &'a mut DocumentMut, role: &str) -> Result<&'a mut ArrayOfTables> {
    ensure!(ROLES.contains(&role), Refusal::NotFound(format!("There is no role `{role}`.")));
    if !document.get(role).is_some_and(Item::is_array_of_tables) {
        let text = |raw: Option<&RawString>| raw.and_then(RawString::as_str).unwrap_or_default().to_owned();
        let mut above = text(document.key(role).and_then(|key| key.leaf_decor().prefix()));
        if let Some(list) =
            document.get(role).and_then(Item::as_value).and_then(|list| Some((list.as_array()?, list.decor())))
        {
            let gaps = list.0.iter().flat_map(|item| [item.decor().prefix(), item.decor().suffix()]);
            for gap in gaps.chain([Some(list.0.trailing()), list.1.suffix()]).map(text) {
                above.extend(gap.lines().map(str::trim).filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]));
            }
        }
        let mut tables = document.remove(role).and_then(|item| item.into_array_of_tables().ok()).unwrap_or_default();
        if let Some(first) = tables.get_mut(0) {
            first.decor_mut().set_prefix(format!("\n{above}"));
        }
        document.insert(role, tables.into());
    }
    document[role].as_array_of_tables_mut().context("the members are not tables")
}

/// A role's members as the engine reads them, with their default names and runners.
fn members(document: &DocumentMut, role: &str) -> Result<Vec<config::Member>> {
    let config = config::parse(&document.to_string()).map_err(|error| anyhow::anyhow!("{error}"))?;
    let all = [config.cardinals, config.dean.into_iter().collect(), config.devils, config.reviewers, config.spares];
    Ok(ROLES.into_iter().zip(all).find(|(name, _)| *name == role).map(|(_, members)| members).unwrap_or_default())
}

fn find(document: &DocumentMut, role: &str, name: &str) -> Result<(usize, config::Member)> {
    let found = members(document, role)?.into_iter().enumerate().find(|(_, member)| member.name == name);
    Ok(found.ok_or_else(|| Refusal::NotFound(format!("conclave.toml has no `{name}` among its {role}.")))?)
}

pub fn read(document: &DocumentMut, role: &str, name: &str) -> Result<Answers> {
    let (index, member) = find(document, role, name)?;
    let mut answers = keys::read(
        document[role].get(index).unwrap_or(&document[role]).as_table_like().context("the member is not a table")?,
        &KEYS,
    );
    answers.extend(super::answers([("name", name), ("runner", &member.runner)]));
    Ok(answers)
}

pub fn add(document: &mut DocumentMut, role: &str, answers: &Answers) -> Result<()> {
    let mut table = Table::new();
    fill(&mut table, answers)?;
    if role == DEAN {
        ensure!(!document.contains_key(DEAN), "There is a Dean already.");
        document.insert(DEAN, table.into());
    } else {
        tables(document, role)?.push(table);
    }
    declare_provider(document, answers)
}

/// A new Cardinal that is run as the first one is, or else as the Dean is.
pub fn add_lane(document: &mut DocumentMut, answers: &Answers) -> Result<()> {
    let first = document.get("cardinals").and_then(|all| all.get(0));
    let model = first
        .or(document.get(DEAN))
        .and_then(Item::as_table_like)
        .context("no agent is named that could work a lane")?;
    let mut table = Table::new();
    table.insert("name", toml_edit::value(""));
    for key in ["runner", "provider", "model", "command", "args", "env", "gateway", "family"] {
        model
            .get(key)
            .and_then(|item| item.clone().into_value().ok())
            .map(|value| table.insert(key, value.decorated(" ", "").into()));
    }
    keys::fill(&mut table, &KEYS, answers, "")?;
    tables(document, "cardinals")?.push(table);
    Ok(())
}

pub fn edit(document: &mut DocumentMut, role: &str, name: &str, changes: &Answers) -> Result<()> {
    let (index, _) = find(document, role, name)?;
    let table = match role {
        DEAN => document[DEAN].as_table_like_mut(),
        _ => tables(document, role)?.get_mut(index).map(|table| table as &mut dyn TableLike),
    };
    fill(table.context("the member is gone")?, changes)?;
    declare_provider(document, changes)
}

pub fn remove(document: &mut DocumentMut, role: &str, name: &str) -> Result<()> {
    let (members, (index, _)) = (members(document, role)?, find(document, role, name)?);
    if role == DEAN {
        document.remove(DEAN);
        return Ok(());
    }
    let tables = tables(document, role)?;
    // A default name counts from the top, and would pass to another member.
    for (table, member) in tables.iter_mut().zip(members).skip(index) {
        table.entry("name").or_insert(toml_edit::value(member.name));
    }
    // A comment above the first of them is about them all.
    let above = tables.remove(index).decor().prefix().cloned().filter(|_| index == 0);
    if let Some((first, above)) = tables.get_mut(0).zip(above.as_ref().and_then(|above| above.as_str())) {
        let own = first.decor().prefix().and_then(|own| own.as_str()).unwrap_or_default().trim_start().to_owned();
        first.decor_mut().set_prefix(format!("{above}{own}"));
    }
    Ok(())
}

fn fill(table: &mut dyn TableLike, changes: &Answers) -> Result<()> {
    keys::fill(table, &KEYS, changes, "")?;
    if changes.get("runner").is_some_and(|runner| runner != "custom") {
        table.remove("command");
    }
    Ok(())
}

/// Writes the table of a well-known provider that these answers name, if the file has none.
pub fn declare_provider(document: &mut DocumentMut, answers: &Answers) -> Result<()> {
    let named = Provider::well_known().find(|(name, _)| answers.get("provider") == Some(name));
    let Some((name, provider)) = named else { return Ok(()) };
    let providers = document.entry("providers").or_insert_with(|| {
        let mut providers = Table::new();
        providers.set_implicit(true);
        providers.into()
    });
    if providers.get(&name).is_none() {
        let fields = serde_json::to_value(provider)?;
        let texts =
            ["kind", "base_url", "api_key_env"].into_iter().filter_map(|key| Some((key, fields[key].as_str()?)));
        let table = Table::from_iter(texts);
        providers[&name] =
            if providers.is_table() { table.into() } else { toml_edit::value(table.into_inline_table()) };
    }
    Ok(())
}

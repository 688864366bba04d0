//! conclave-team ignores unknown keys in most of its tables, so its users' files have some. Those are set aside,
//! unless they look like a slip for a key that would have mattered.

use serde_json::{Value, json};
use toml::de::{DeTable, DeValue};

use super::{Config, Member, Provider};

const LENIENT: [&str; 4] = ["conclave", "pope", "compute", "loop"];
/// They have no defaults to read their keys from.
const OF_MEASURES: [&str; 5] = ["pattern", "target", "better", "unit", "margin"];

/// Takes them out, and returns their paths.
pub fn remove(root: &mut DeTable) -> Vec<String> {
    let (config, provider) = (json!(Config::default()), json!(Provider::default()));
    let keys = |table: &Value| table.as_object().into_iter().flatten().map(|(key, _)| key.clone()).collect::<Vec<_>>();
    let tables = config.as_object().into_iter().flat_map(|tables| tables.values());
    let mut everywhere: Vec<_> = tables.chain([&config, &provider, &json!(Member::default())]).flat_map(keys).collect();
    everywhere.extend(OF_MEASURES.map(String::from));

    let mut ignored = Vec::new();
    let mut weed = |path: &str, table: &mut DeTable, known: &Value| {
        let is_slip = |key: &str| {
            let key = key.to_lowercase();
            everywhere.iter().any(|name| strsim::damerau_levenshtein(&key, name) <= name.len() / 4)
                || keys(known).iter().any(|name| strsim::jaro_winkler(&key, name) > 0.8)
        };
        let strays: Vec<_> = table
            .keys()
            .filter(|key| known.get(&**key.get_ref()).is_none() && !is_slip(key.get_ref()))
            .cloned()
            .collect();
        for key in strays {
            table.remove(&key);
            ignored.push(format!("{path}{}", key.get_ref()));
        }
    };
    weed("", root, &config);
    for (name, value) in root.iter_mut() {
        let (name, DeValue::Table(table)) = (&**name.get_ref(), value.get_mut()) else { continue };
        if LENIENT.contains(&name) {
            weed(&format!("{name}."), table, &config[name]);
        }
        for (id, value) in table.iter_mut().filter(|_| name == "providers") {
            if let DeValue::Table(table) = value.get_mut() {
                weed(&format!("providers.{}.", id.get_ref()), table, &provider);
            }
        }
    }
    ignored
}

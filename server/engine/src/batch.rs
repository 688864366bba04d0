//! From PRDs to a plan: which are built, which must wait for which, and what each leaves unsaid.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::config::Spec;
use crate::prd::{self, Prd};
use crate::{pattern, scope};

static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(?:\bprd[-_ ]?#?|^#?|--)([a-z]?\d+(?:-\d+\b)?)"));

#[derive(Default)]
pub struct Batch {
    /// In the order that they were given.
    pub prds: Vec<Prd>,
    /// Each with the reason.
    pub skipped: Vec<(Prd, String)>,
    /// The indices of those that share files, directly or through others.
    pub groups: Vec<Vec<usize>>,
}

/// Takes each file's path, and its text or why that cannot be read. `built_before` says why one need not be built.
pub fn plan(
    files: Vec<(String, Result<String, String>)>,
    built_before: impl Fn(&Spec) -> Option<String>,
) -> Result<Batch, String> {
    let mut batch = Batch::default();
    for (path, text) in files {
        let mut prd = prd::read(&path, text.as_deref().unwrap_or_default());
        prd.spec.error = text.err().or(prd.spec.text.trim().is_empty().then(|| "it is empty".into()));
        match reason_to_skip(&prd).or_else(|| built_before(&prd.spec)) {
            Some(reason) => batch.skipped.push((prd, reason)),
            None => batch.prds.push(prd),
        }
    }
    name_lanes(&mut batch.prds);
    link(&mut batch);
    batch.groups = groups(&batch.prds);
    find_cycle(&batch.prds)
        .map_or(Ok(batch), |cycle| Err(format!("These PRDs depend on each other: {}.", cycle.join(" → "))))
}

fn stem(path: &str) -> String {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    name.rsplit_once('.').map_or(name.clone(), |(stem, _)| stem.into())
}

fn reason_to_skip(prd: &Prd) -> Option<String> {
    let path = prd.spec.source.to_lowercase();
    if ["readme", "agents", "claude", "index", "template", "_template"].contains(&stem(&path).as_str()) {
        Some("it is no PRD".into())
    } else {
        (prd.is_done || path.split('/').any(|folder| ["done", "archive", "archived"].contains(&folder)))
            .then(|| "it is marked done".into())
    }
}

fn name_lanes(prds: &mut [Prd]) {
    let (mut taken, mut counts) = (HashSet::new(), HashMap::new());
    for Prd { spec, .. } in prds {
        let stem = stem(&spec.source);
        let words: Vec<_> = stem
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty() && *word != "prd")
            .collect();
        let name: String = format!("prd-{}", words.join("-")).chars().take(27).collect();
        let name = name.trim_end_matches('-');
        spec.lane = name.into();
        while !taken.insert(spec.lane.clone()) {
            spec.lane =
                format!("{name}-{}", counts.entry(name.to_owned()).and_modify(|count| *count += 1).or_insert(2));
        }
    }
}

fn number(text: &str) -> Option<String> {
    Some(NUMBER.captures(text)?[1].to_lowercase().trim_start_matches('0').into())
}

/// Fills in what each waits for, and what it lacks.
fn link(Batch { prds, skipped, .. }: &mut Batch) {
    let folder = |path: &str| path.rsplit_once('/').map_or("", |(folder, _)| folder).to_owned();
    // A skipped one has no lane, and nothing waits for it.
    let mut known: HashMap<String, Vec<(String, String)>> = HashMap::new();
    for Prd { spec, .. } in prds.iter().chain(skipped.iter().map(|(prd, _)| prd)) {
        for key in [Some(stem(&spec.source) + ".md"), number(&stem(&spec.source)).or(number(&spec.title))]
            .into_iter()
            .flatten()
        {
            known.entry(key).or_default().push((spec.lane.clone(), spec.source.clone()));
        }
    }
    for Prd { spec, depends_on, .. } in prds {
        for name in depends_on.iter() {
            let key = if name.to_lowercase().ends_with(".md") {
                stem(name) + ".md"
            } else {
                number(name).unwrap_or_default()
            };
            let mut found: Vec<_> = known.get(&key).into_iter().flatten().collect();
            if found.iter().any(|(_, source)| folder(source) == folder(&spec.source)) {
                found.retain(|(_, source)| folder(source) == folder(&spec.source));
            }
            if found.is_empty() {
                spec.missing.push(format!("{name}, which it depends on, is not in this batch"));
            }
            // Where a name fits several, it waits for them all.
            let lanes = found.into_iter().map(|(lane, _)| lane).filter(|lane| !lane.is_empty() && **lane != spec.lane);
            spec.after.extend(lanes.filter(|lane| !spec.after.contains(lane)).cloned().collect::<Vec<_>>());
        }
        let lacks = [
            (spec.files.is_empty(), "files"),
            (spec.gates.is_empty(), "gates"),
            (spec.criteria.is_empty(), "acceptance criteria"),
            (spec.controls.is_empty(), "negative controls"),
        ];
        spec.missing.extend(
            lacks
                .into_iter()
                .filter(|(is_lacking, _)| *is_lacking && spec.error.is_none())
                .map(|(_, what)| what.into()),
        );
        let idle = spec.controls.iter().filter(|control| control.command.is_none());
        spec.missing.extend(idle.map(|control| format!("a command for the control \"{}\"", control.name)));
    }
}

/// Sorted, the paths under a folder follow it, so each path is compared only with those that it could hold.
fn groups(prds: &[Prd]) -> Vec<Vec<usize>> {
    fn root(parents: &mut [usize], mut index: usize) -> usize {
        while parents[index] != index {
            (index, parents[index]) = (parents[index], parents[parents[index]]);
        }
        index
    }
    let mut parents: Vec<_> = (0..prds.len()).collect();
    let mut join = |one: usize, other: usize| {
        let (one, other) = (root(&mut parents, one), root(&mut parents, other));
        parents[one.max(other)] = one.min(other);
    };
    let mut owners = BTreeMap::new();
    for (index, path) in
        prds.iter().enumerate().flat_map(|(index, prd)| prd.spec.files.iter().map(move |path| (index, path.as_str())))
    {
        join(index, *owners.entry(path).or_insert(index));
    }
    for (path, owner) in &owners {
        let area = scope::Area::of(path);
        let under = owners.range(area.start()..).take_while(|(other, _)| other.starts_with(area.start()));
        under.filter(|(other, _)| area.overlaps(&scope::Area::of(other))).for_each(|(_, other)| join(*owner, *other));
    }
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    (0..prds.len()).for_each(|index| groups.entry(root(&mut parents, index)).or_default().push(index));
    groups.into_values().collect()
}

fn find_cycle(prds: &[Prd]) -> Option<Vec<String>> {
    let index: HashMap<_, _> = prds.iter().enumerate().map(|(index, prd)| (&prd.spec.lane, index)).collect();
    let (mut is_clear, mut is_on_path) = (vec![false; prds.len()], vec![false; prds.len()]);
    for start in 0..prds.len() {
        let mut path = vec![start];
        while let Some(&last) = path.last() {
            is_on_path[last] = true;
            match prds[last].spec.after.iter().map(|lane| index[lane]).find(|next| !is_clear[*next]) {
                Some(next) if is_on_path[next] => {
                    return Some(
                        path.iter()
                            .skip_while(|it| **it != next)
                            .chain([&next])
                            .map(|it| prds[*it].spec.source.clone())
                            .collect(),
                    );
                }
                Some(next) => path.push(next),
                None => {
                    is_clear[last] = true;
                    path.pop();
                }
            }
        }
    }
    None
}

//! What has happened since this browser last showed the overview.

use conclave_protocol::{Lane, Snapshot, Time, Usd, show};
use leptos::prelude::*;

use crate::browser;
use crate::live::Live;

/// A shorter gap is no absence.
const AWAY_S: f64 = 120.0;

/// The run, the time, wins, dead ends and money.
type Tally = [i64; 5];

pub fn totals(snapshot: &Snapshot) -> (usize, usize) {
    let total = |count: fn(&Lane) -> u32| snapshot.lanes.iter().map(count).sum::<u32>() as usize;
    (total(|lane| lane.wins), total(|lane| lane.dead_ends))
}

fn tally(snapshot: &Snapshot, now: Time) -> Tally {
    let (wins, dead_ends) = totals(snapshot);
    [snapshot.run.id.0.into(), now.0, wins as i64, dead_ends as i64, snapshot.run.spent.total.0 as i64]
}

pub fn since_last_look(live: Live) -> Memo<Option<String>> {
    let left = RwSignal::new(None::<Tally>);
    Effect::new(move |_| {
        let present = live.snapshot.with(|snapshot| tally(snapshot, live.now.get()));
        let storage = browser::storage().filter(|_| !document().hidden() && live.offline_since().is_none())?;
        let key = |name: &str| format!("{name} {}", document().base_uri().ok().flatten().unwrap_or_default());
        let read = |name: &str| -> Option<Tally> {
            let text = storage.get_item(&key(name)).ok()??;
            text.split(' ').filter_map(|part| part.parse().ok()).collect::<Vec<_>>().try_into().ok()
        };
        let write =
            |name: &str, tally: Tally| storage.set_item(&key(name), &tally.map(|it| it.to_string()).join(" ")).ok();
        if let Some(last) = read("looked").filter(|last| Time(present[1]).seconds_since(Time(last[1])) > AWAY_S) {
            write("left", last);
        }
        left.set(read("left").filter(|left| left[0] == present[0]));
        write("looked", present)
    });
    live.select(move |snapshot| {
        let (then, now) = (left.get()?, tally(snapshot, live.now.get()));
        let more = |index: usize| (now[index] - then[index]).max(0);
        Some(format!(
            "Since you last looked, {}: {} proved, {}, {} spent.",
            live.ago(Time(then[1])),
            show::count(more(2) as usize, "win"),
            show::count(more(3) as usize, "dead end"),
            Usd(more(4) as u64)
        ))
    })
}

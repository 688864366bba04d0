//! What every part of a page can read: the snapshot as the feed keeps it, the time, and the state of the link.

use std::time::Duration;

use conclave_protocol::{Oid, Snapshot, Time, Win, WinId, show};
use leptos::prelude::*;

use crate::{Scene, browser};

const TICK: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Connecting,
    Live,
    Offline,
    /// This binary has no wasm.
    Unavailable,
}

#[derive(Clone, Copy)]
pub struct Live {
    pub snapshot: RwSignal<Snapshot>,
    pub link: RwSignal<Link>,
    /// Why the last button press failed.
    pub error: RwSignal<Option<String>>,
    pub now: RwSignal<Time>,
    pub utc_offset_s: RwSignal<i32>,
    heard_at: StoredValue<Time>,
    /// The patch that each win had when this page first showed it for a ruling.
    first_seen: StoredValue<Vec<(WinId, Oid)>>,
}

impl Live {
    pub fn new(scene: Scene) -> Self {
        let live = Self {
            snapshot: RwSignal::new(scene.snapshot),
            link: RwSignal::new(if scene.can_go_live { Link::Connecting } else { Link::Unavailable }),
            error: RwSignal::new(None),
            now: RwSignal::new(scene.now),
            utc_offset_s: RwSignal::new(scene.utc_offset_s),
            heard_at: StoredValue::new(scene.now),
            first_seen: StoredValue::default(),
        };
        live.snapshot.with_untracked(|snapshot| live.note_patches(snapshot));
        // Effects run only in the browser.
        Effect::new(move || untrack(|| live.connect()));
        live
    }

    fn connect(self) {
        // The server's clock, which stamps every record, may differ from the phone's.
        let skew = self.now.get().0 - browser::now().0;
        let tick = move || self.now.set(Time(browser::now().0 + skew));
        set_interval(tick, TICK);
        self.utc_offset_s.set(browser::utc_offset_s());
        browser::send_forms_in_place(move |error| self.error.set(error));
        browser::Feed {
            path: Box::new(move || Some(format!("api/v1/live?after={}", self.snapshot.with_untracked(|it| it.seq)))),
            on_message: Box::new(move |update: conclave_protocol::Update| {
                tick();
                self.heard_at.set_value(self.now.get_untracked());
                if !update.events.is_empty() {
                    self.snapshot.update(|snapshot| {
                        snapshot.apply(update);
                        self.note_patches(snapshot);
                    });
                }
            }),
            on_link: Box::new(move |is_up| self.link.set(if is_up { Link::Live } else { Link::Offline })),
        }
        .open();
    }

    fn note_patches(self, snapshot: &Snapshot) {
        self.first_seen.update_value(|seen| {
            for win in snapshot.wins.iter().filter(|win| win.awaits_ruling()) {
                let is_new = seen.iter().all(|(id, _)| *id != win.id);
                seen.extend(win.change().filter(|_| is_new).map(|change| (win.id, change.patch.clone())));
            }
        });
    }

    /// The patches of these wins as a form's value, or else the first win that has changed under the reader's eyes.
    pub fn seen_patches<'a>(self, wins: impl Iterator<Item = &'a Win>) -> Result<String, WinId> {
        let quoted = |win: &Win| {
            let patch = win.change().map(|change| change.patch.clone()).unwrap_or_default();
            let is_other =
                self.first_seen.with_value(|seen| seen.iter().any(|(id, first)| *id == win.id && *first != patch));
            if is_other { Err(win.id) } else { Ok(format!("\"{patch}\"")) }
        };
        Ok(format!("[{}]", wins.map(quoted).collect::<Result<Vec<_>, _>>()?.join(",")))
    }

    pub fn offline_since(self) -> Option<Time> {
        (self.link.get() == Link::Offline).then(|| self.heard_at.get_value())
    }

    /// A part of the snapshot, which wakes its readers only when it changes.
    pub fn select<T: PartialEq + Send + Sync + 'static>(
        self,
        part: impl Fn(&Snapshot) -> T + Send + Sync + 'static,
    ) -> Memo<T> {
        Memo::new(move |_| self.snapshot.with(&part))
    }

    pub fn ago(self, time: Time) -> String {
        match self.now.get().seconds_since(time) {
            ..10.0 => "just now".into(),
            seconds => format!("{} ago", show::duration(seconds)),
        }
    }

    /// The local time of day, with the weekday where it is not today.
    pub fn clock(self, time: Time, with_seconds: bool) -> String {
        let local = |time: Time| time.0 / 1000 + i64::from(self.utc_offset_s.get());
        let (day, second) = (local(time).div_euclid(86400), local(time).rem_euclid(86400));
        let weekday = ["Thu ", "Fri ", "Sat ", "Sun ", "Mon ", "Tue ", "Wed "][day.rem_euclid(7) as usize];
        let weekday = if day == local(self.now.get_untracked()).div_euclid(86400) { "" } else { weekday };
        let seconds = if with_seconds { format!(":{:02}", second % 60) } else { String::new() };
        format!("{weekday}{:02}:{:02}{seconds}", second / 3600, second / 60 % 60)
    }
}

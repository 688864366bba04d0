//! The number over time. Only what the engine measured is drawn, never what an agent claimed.
//!
//! Positions are percentages, so the text keeps its size at any width.

use conclave_protocol::{Mark, Snapshot, Time, WinState, show};
use leptos::prelude::*;
use leptos::svg;

use crate::live::Live;

/// The least room between two labels, as a share of the chart.
const LABEL_GAP: (f64, f64) = (0.25, 0.06);
const MOST_LABELS: usize = 8;
/// The steps that the time axis may have, in seconds.
const STEPS: [i64; 18] =
    [1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400, 172_800, 604_800];

#[derive(Clone, PartialEq)]
struct Series {
    start: Time,
    span_s: f64,
    baseline: f64,
    target: Option<f64>,
    /// Each with its value, unless it was never measured.
    points: Vec<(Mark, Option<f64>)>,
}

fn series(snapshot: &Snapshot, older: &[Mark], name: &str, now: Time) -> Option<Series> {
    let (run, start) = (&snapshot.run, snapshot.run.started_at?);
    let (metric, baseline) = run.gauges().find(|(metric, _)| metric.name == name)?;
    let is_first = run.gauges().next()?.0.name == name;
    let older = older.iter().filter(|mark| mark.at >= start && snapshot.win(mark.win).is_none()).cloned();
    let point = |mark: Mark| {
        let value = mark.values.iter().find(|(of, _)| of == name).map(|(_, value)| *value);
        (value.is_some() || is_first && mark.values.is_empty() && mark.state == WinState::Refuted)
            .then_some((mark, value))
    };
    let mut points: Vec<_> = older.chain(snapshot.wins.iter().filter_map(Mark::of)).filter_map(point).collect();
    points.sort_unstable_by_key(|(mark, _)| (mark.at, mark.win));
    let last = points.last().map(|(mark, _)| mark.at);
    // Once the team has stopped, the chart stops too, and does not squeeze its story into a corner.
    let end = run.ended_at.or(run.halt.and(last)).unwrap_or(now).max(last.unwrap_or(start));
    // It grows in steps of 2%, so that it is not drawn anew at each tick.
    let span_s = ((end.seconds_since(start).max(2.0).ln() * 50.0).ceil() / 50.0).exp() * 1.03;
    Some(Series { start, span_s, baseline, target: metric.target, points })
}

/// One for each measure. `older` has the wins that a snapshot no longer holds.
pub fn charts(live: Live, older: RwSignal<Vec<Mark>>) -> AnyView {
    let metrics = live
        .select(|snapshot| snapshot.run.gauges().map(|(it, _)| (it.name.clone(), it.unit.clone())).collect::<Vec<_>>());
    let chart = move |(name, unit): (String, String)| {
        let heading =
            (!name.is_empty()).then(|| view! { <h2 class="gauge">{name.clone()} " " <span>{unit}</span></h2> });
        let series = live.select(move |snapshot| older.with(|older| series(snapshot, older, &name, live.now.get())));
        view! { {heading} {move || series.get().map(|series| draw(live, series))} }
    };
    let legend = || {
        view! {
            <p class="legend soft">
                <span class="merged">"merged"</span>
                <span class="proved">"proved, waits for you"</span>
                <span>"measured, not kept"</span>
                <span class="broken">"failed a check"</span>
            </p>
        }
    };
    view! { {move || metrics.get().into_iter().map(chart).collect_view()} {move || (!metrics.get().is_empty()).then(legend)} }.into_any()
}

fn draw(live: Live, Series { start, span_s, baseline, target, points }: Series) -> AnyView {
    let across = move |at: Time| at.seconds_since(start) / span_s;
    let standing =
        || points.iter().filter(|(mark, _)| mark.stands()).filter_map(|(mark, value)| Some((mark.at, (*value)?)));
    let ticks = ticks(standing().map(|(_, value)| value).chain([baseline]).chain(target));
    let (low, high) = (ticks[0], ticks[ticks.len() - 1]);
    // A refuted change can be far off the scale, and is drawn at its edge.
    let down = move |value: f64| ((high - value) / (high - low)).clamp(-0.02, 1.02);

    let mut corners = vec![(0.0, down(baseline))];
    for (at, value) in standing() {
        corners.push((across(at), corners[corners.len() - 1].1));
        corners.push((across(at), down(value)));
    }
    corners.push((1.0, corners[corners.len() - 1].1));

    let grid = ticks.iter().map(|tick| level("grid", down(*tick), (-8, 4), "end", show::number(*tick)));
    let finish = target.map(|target| level("finish", down(target), (6, -6), "start", "finish line".into()));

    let mut labelled: Vec<(f64, f64)> = Vec::new();
    let marks = points.iter().map(|(mark, value)| {
        let (x, y) = (across(mark.at), value.map_or(-0.06, down));
        let others = points
            .iter()
            .filter(|(other, _)| !other.stands())
            .filter_map(|(it, value)| Some((across(it.at), down((*value)?))));
        let has_room = mark.stands()
            && labelled.len() < MOST_LABELS
            && labelled
                .iter()
                .copied()
                .chain(others.filter(|other| (other.0 < x) == (x > 0.25)))
                .all(|other| (x - other.0).abs() > LABEL_GAP.0 || (y - other.1).abs() > LABEL_GAP.1);
        let label = has_room.then(|| {
            labelled.push((x, y));
            // On the side where the line is not.
            let (offset, anchor) = if x > 0.25 { ((-9, 4), "end") } else { ((9, -8), "start") };
            text("label", (x, y), offset, anchor, show::clip(&mark.summary, 28))
        });
        let circle = |class, radius| view! { <circle class=class cx=percent(x) cy=percent(y) r=radius /> }.into_any();
        let shape = match value {
            Some(_) => circle("dot", if mark.stands() { "5.5" } else { "4" }),
            None => text("cross", (x, y), (0, 4), "middle", "×".into()),
        };
        let Mark { win, state, lane, summary, verdict, at, .. } = mark;
        let tip = format!("{summary}\n#{win} from {lane}, {} · {}\n{verdict}", state.word(), live.clock(*at, false));
        // `view!` would make this the HTML element of the same name.
        let link = svg::a().attr("href", format!("wins/{win}")).attr("aria-label", tip).attr("data-tip", "");
        view! { <g class=format!("point {}", state.word())>{label} {link.child((circle("reach", "12"), shape))}</g> }
    });

    view! {
        <div class="chart">
            <svg role="group" aria-label="The number over time">
                {grid.collect_view()} {time_axis(live, start, span_s)} {finish}
                {corners.windows(2).map(|pair| line("best", pair[0], pair[1])).collect_view()}
                {marks.collect_view()}
            </svg>
        </div>
    }
    .into_any()
}

/// A line across the chart, with its label.
pub fn level(class: &'static str, y: f64, offset: (i32, i32), anchor: &'static str, label: String) -> AnyView {
    view! { <g>{line(class, (0.0, y), (1.0, y))} {text("axis", (0.0, y), offset, anchor, label)}</g> }.into_any()
}

/// Labels at round local times.
pub fn time_axis(live: Live, start: Time, span_s: f64) -> AnyView {
    let step = STEPS.into_iter().find(|step| span_s / *step as f64 <= 4.5).unwrap_or(span_s as i64 / 4);
    let first = start.0 + (-start.0 - i64::from(live.utc_offset_s.get()) * 1000).rem_euclid(step * 1000);
    let times = (0..5).map(|index| Time(first + index * step * 1000)).map(|at| (at, at.seconds_since(start) / span_s));
    let label = |(at, x): (Time, f64)| {
        view! { <g>{line("grid", (x, 1.0), (x, 1.03))} {text("axis", (x, 1.0), (0, 22), "middle", live.clock(at, step < 60))}</g> }
    };
    times.filter(|(_, x)| *x <= 0.96).map(label).collect_view().into_any()
}

pub fn percent(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}

fn line(class: &'static str, from: (f64, f64), to: (f64, f64)) -> AnyView {
    view! { <line class=class x1=percent(from.0) y1=percent(from.1) x2=percent(to.0) y2=percent(to.1) /> }.into_any()
}

fn text(class: &'static str, at: (f64, f64), offset: (i32, i32), anchor: &'static str, words: String) -> AnyView {
    view! { <text class=class x=percent(at.0) y=percent(at.1) dx=offset.0 dy=offset.1 text-anchor=anchor>{words}</text> }.into_any()
}

/// Round values, from below the least of these to above the greatest.
pub fn ticks(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let (least, most) = values.fold((f64::MAX, f64::MIN), |(least, most), value| (least.min(value), most.max(value)));
    let size = least.abs().max(most.abs());
    let range = if most > least {
        (most - least).max(size * 0.02)
    } else if size > 0.0 {
        size * 0.2
    } else {
        1.0
    };
    let power = 10f64.powf((range / 4.0).log10().floor());
    let step = [1.0, 2.0, 5.0, 10.0]
        .map(|factor| factor * power)
        .into_iter()
        .find(|step| range / step <= 4.0)
        .unwrap_or(power);
    let low = if least >= 0.0 { (least - range * 0.05).max(0.0) } else { least - range * 0.05 };
    let (first, last) = ((low / step).floor() as i64, ((most + range * 0.05) / step).ceil() as i64);
    (first..=last).map(|index| index as f64 * step).collect()
}

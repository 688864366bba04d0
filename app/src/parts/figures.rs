//! The three figures at the top of the overview: the number, the money and the time.

use conclave_protocol::{PieceState, Run, Snapshot, Spend, Time, Usd, show};
use leptos::prelude::*;

use crate::live::Live;

#[derive(Clone, PartialEq)]
pub struct Figure {
    pub label: String,
    pub value: String,
    pub beside: String,
    /// From 0 to 1.
    pub progress: Option<f64>,
    pub below: String,
}

pub fn figures(live: Live) -> AnyView {
    let number = live.select(number);
    let money = live.select(move |snapshot| money(&snapshot.run, live.now.get()));
    let time = live.select(move |snapshot| time(live, &snapshot.run, live.now.get()));
    let all = [number, money, time].map(|memo| move || figure(memo.get()));
    view! { <div class="figures">{all.collect_view()}</div> }.into_any()
}

pub fn figure(Figure { label, value, beside, progress, below }: Figure) -> AnyView {
    let bar = progress.map(|share| view! { <progress max="1" value=share.clamp(0.0, 1.0) aria-label=label.clone() /> });
    view! {
        <div>
            <span class="soft">{label}</span>
            <div class="big">{value} " " <small>{beside}</small></div>
            {bar}
            <span class="soft">{below}</span>
        </div>
    }
    .into_any()
}

fn number(snapshot: &Snapshot) -> Figure {
    let run = &snapshot.run;
    if run.work.is_some() {
        let pieces = || snapshot.lanes.iter().filter_map(|lane| Some(lane.piece.as_ref()?.state));
        let (delivered, all) = (pieces().filter(|state| *state == PieceState::Delivered).count(), pieces().count());
        let below = format!("{} refused or blocked", pieces().filter(|state| state.is_settled()).count() - delivered);
        let progress = Some(delivered as f64 / all.max(1) as f64);
        return Figure {
            label: "Delivered".into(),
            value: delivered.to_string(),
            beside: format!("of {all}"),
            progress,
            below,
        };
    }
    let Some((metric, baseline)) = run.metric.as_ref().zip(run.baseline_value()) else {
        let wins: u32 = snapshot.lanes.iter().map(|lane| lane.wins).sum();
        let below = if run.other_metrics.is_empty() {
            "not measured: only the gates are checked"
        } else {
            "each on its lane's measure"
        }
        .into();
        return Figure { label: "Wins".into(), value: wins.to_string(), beside: String::new(), progress: None, below };
    };
    let (merged, best) = (run.reading(&run.base.tree), snapshot.best_value());
    let share = |value: f64, target: f64| {
        if metric.reaches_target(value) { 1.0 } else { (baseline - value) / (baseline - target) }
    };
    let progress = best.or(merged).zip(metric.target).map(|(value, target)| share(value, target).max(0.0));
    let way = progress.zip(metric.target).map(|(share, target)| match share {
        1.0.. => format!("past the line at {}", show::number(target)),
        _ => format!("{:.0}% of the way to {}", (share * 100.0).floor(), metric.show(target)),
    });
    let on_base =
        merged.filter(|_| !run.stack.is_empty()).map(|value| format!("{} at {}", run.base_branch, show::number(value)));
    Figure {
        label: if run.stack.is_empty() {
            format!("On {}", run.base_branch)
        } else {
            "Best proved, not yet merged".into()
        },
        value: best.map_or("…".into(), |value| metric.show(value)),
        beside: if best == Some(baseline) { "baseline".into() } else { format!("from {}", show::number(baseline)) },
        progress,
        below: [way, on_base].into_iter().flatten().collect::<Vec<_>>().join(" · "),
    }
}

pub fn money(run: &Run, now: Time) -> Figure {
    let Spend { total, estimated, on_subscription } = run.spent;
    let (value, cap) = (run.counted(), run.budget.usd());
    let lasts_s = run.elapsed_s(now) * (cap - value).dollars() / value.dollars();
    let ends_first = run.ended_at.is_none() && value < cap && Some(now.plus_seconds(lasts_s)) < run.deadline();
    let left = format!(
        "{} left{}",
        cap - value,
        if ends_first { format!(", for about {}", show::duration(lasts_s)) } else { String::new() }
    );
    let below = match estimated {
        _ if value < total => format!("{left}; {on_subscription} more is on subscriptions, at list price"),
        Usd(0) => left,
        _ => format!("{left}; {estimated} is estimated"),
    };
    Figure {
        label: "Spent".into(),
        value: value.to_string(),
        beside: format!("of {cap}"),
        progress: Some(value.dollars() / cap.dollars()),
        below,
    }
}

fn time(live: Live, run: &Run, now: Time) -> Figure {
    let seconds = run.elapsed_s(now);
    Figure {
        label: "Time".into(),
        value: show::duration(seconds),
        beside: format!("of {} h", show::number(run.budget.hours())),
        progress: Some((seconds / run.budget.hours() / 36.0).round() / 100.0),
        below: match (run.ended_at, run.deadline()) {
            (Some(end), _) => format!("ended {}", live.clock(end, false)),
            (None, Some(deadline)) => {
                format!("{} left, until {}", show::duration(deadline.seconds_since(now)), live.clock(deadline, false))
            }
            (None, None) => String::new(),
        },
    }
}

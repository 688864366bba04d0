//! Where the money goes.

use conclave_protocol::{Cost, Share, Time, Usd, show};
use leptos::prelude::*;

use crate::browser;
use crate::live::Live;
use crate::parts::chart::{level, percent, ticks, time_axis};
use crate::parts::controls::empty;
use crate::parts::figures::{Figure, figure, money};

const HOUR: i64 = 3_600_000;
const FEWEST_HOURS: i64 = 12;
const MOST_HOURS: i64 = 168;

pub fn page(live: Live, loaded: Cost) -> AnyView {
    let cost = RwSignal::new(loaded);
    let spent = live.select(|snapshot| snapshot.run.spent.total);
    // One request at a time, however fast the calls come.
    let (loaded_at, is_loading) = (RwSignal::new(spent.get_untracked()), RwSignal::new(false));
    Effect::new(move || {
        if spent.get() != loaded_at.get() && !is_loading.get() {
            is_loading.set(true);
            loaded_at.set(spent.get());
            browser::get("api/v1/cost".into(), move |fresh| {
                fresh.map(|fresh| cost.set(fresh)).ok();
                is_loading.set(false);
            });
        }
    });
    let figures = live.select(move |snapshot| {
        let (run, now) = (&snapshot.run, live.now.get());
        let (rate, runs_out) = cost.with(|cost| (cost.burn_rate(run, now), cost.runs_out(run, now)));
        let burn = Figure {
            label: "Burn rate".into(),
            value: rate.map_or("–".into(), |rate| Usd::from_dollars(rate).to_string()),
            beside: "an hour".into(),
            progress: None,
            below: match (rate, runs_out) {
                (_, Some(at)) => format!("the money runs out at {}", live.clock(at, false)),
                (Some(_), None) => "the money outlasts the time".into(),
                (None, None) => "nothing lately".into(),
            },
        };
        let gain = snapshot.price_of_a_percent();
        let price = Figure {
            label: "For each percent gained".into(),
            value: gain.map_or("–".into(), |(_, price)| price.to_string()),
            beside: String::new(),
            progress: None,
            below: gain
                .map_or("no gain is proved yet".into(), |(percent, _)| format!("{}% is proved", show::number(percent))),
        };
        [money(run, now), burn, price]
    });
    let budget = live.select(|snapshot| format!("The budget is {}.", snapshot.run.budget.describe()));
    let tables = move || {
        cost.with(|cost| {
            cost.cuts()
                .into_iter()
                .filter(|cut| !cut.1.is_empty())
                .map(|(name, shares)| table(name, shares))
                .collect_view()
        })
    };
    view! {
        <div class="top row">
            <div><h1>"Cost"</h1><p class="soft">{budget}</p></div>
            <div class="actions"><a class="button" href="api/v1/cost.csv" download>"Export as CSV"</a></div>
        </div>
        <section class="card">
            <div class="figures">{move || figures.get().map(figure).collect_view()}</div>
            {move || cost.with(|cost| by_hour(live, &cost.by_hour))}
        </section>
        <div class="answers">{tables}</div>
    }
    .into_any()
}

fn by_hour(live: Live, hours: &[(Time, Usd)]) -> AnyView {
    let (Some((first, _)), Some((last, _))) = (hours.first(), hours.last()) else {
        return empty("No model has been called yet.");
    };
    let start = first.0.max(last.0 - (MOST_HOURS - 1) * HOUR);
    let slots = ((last.0 - start) / HOUR + 1).max(FEWEST_HOURS);
    let shown = || hours.iter().filter(|(hour, _)| hour.0 >= start);
    let ticks = ticks(shown().map(|(_, usd)| usd.dollars()).chain([0.0, 0.02]));
    let top = ticks[ticks.len() - 1];
    let bar = |(hour, usd): &(Time, Usd)| {
        let (x, height) = (((hour.0 - start) / HOUR) as f64 + 0.1, usd.dollars() / top);
        let tip = format!("{usd}\nin the hour from {}", live.clock(*hour, false));
        view! {
            <rect role="img" aria-label=tip data-tip="" rx="2"
                x=percent(x / slots as f64) width=percent(0.8 / slots as f64) y=percent(1.0 - height) height=percent(height) />
        }
    };
    let grid =
        ticks.iter().map(|tick| level("grid", 1.0 - tick / top, (-8, 4), "end", format!("${}", show::number(*tick))));
    view! {
        <div class="chart hours">
            <svg role="group" aria-label="Spend by hour">
                {grid.collect_view()} {time_axis(live, Time(start), slots as f64 * 3600.0)} {shown().map(bar).collect_view()}
            </svg>
        </div>
    }
    .into_any()
}

fn table(name: &'static str, shares: &[Share]) -> AnyView {
    let most = shares.first().map_or(1, |share| share.usd.0.max(1)) as f64;
    let row = |Share { name, usd, calls, tokens }: &Share| {
        view! {
            <li>
                <div class="row"><span>{name.clone()}</span><b>{usd.to_string()}</b></div>
                <progress max="1" value=usd.0 as f64 / most aria-label=name.clone() />
                <span class="soft">{format!("{} · {}", show::count(*calls as usize, "call"), show::count(*tokens as usize, "token"))}</span>
            </li>
        }
    };
    view! { <section class="card"><h2>"By " {name}</h2><ul class="lines-of-text">{shares.iter().map(row).collect_view()}</ul></section> }.into_any()
}

//! A win's card: what it claims, what the engine found, and the buttons for the ruling.

use conclave_protocol::*;
use leptos::prelude::*;

use super::controls::{Look, alert, button, form};
use super::evidence;
use crate::live::Live;

#[derive(Clone, Copy, PartialEq)]
pub enum DiffIs {
    Beside,
    Linked,
}

/// What the card needs to know beyond the win itself.
#[derive(Clone, PartialEq)]
struct Standing {
    base_branch: String,
    taken_along: Vec<WinId>,
    is_green: bool,
    /// Of this win and those that it takes along.
    patches: Result<String, WinId>,
}

pub fn win_card(live: Live, win: Memo<Win>, diff: DiffIs) -> AnyView {
    let standing = live.select(move |snapshot| {
        win.with(|win| {
            let taken_along = snapshot.taken_along(win.id);
            let patches =
                live.seen_patches([win].into_iter().chain(taken_along.iter().filter_map(|id| snapshot.win(*id))));
            Standing {
                base_branch: snapshot.run.base_branch.clone(),
                taken_along,
                is_green: snapshot.is_green(),
                patches,
            }
        })
    });
    let may_revert = live.select(move |snapshot| {
        win.with(|win| {
            (win.state == WinState::Merged && win.revert.is_none() && win.run == snapshot.run.id).then_some(win.id)
        })
    });
    let heading = live.select(move |snapshot| win.with(|win| heading(snapshot, win)));
    let may_recheck = live.select(move |snapshot| {
        let is_open_again =
            |win: &Win| snapshot.wins.iter().any(|other| other.id > win.id && other.commit == win.commit);
        win.with(|win| (!win.state.is_open() && win.state != WinState::Merged && !is_open_again(win)).then_some(win.id))
    });
    let judge = live.select(move |Snapshot { run, .. }| {
        let left = run.judge.per_day.saturating_sub(run.today.judge_runs);
        win.with(|win| {
            let is_a_gain = matches!(win.state, WinState::Proved | WinState::Merged) && win.run == run.id;
            (run.judge.per_day > 0 && is_a_gain).then_some((win.id, win.judging, left))
        })
    });
    let awaits = Memo::new(move |_| win.with(Win::awaits_ruling));
    view! {
        <article class="card win" class:ruling=awaits data-win=move || win.with(|win| win.id.0)>
            <h2>{heading}</h2>
            {move || evidence(live, win.get())}
            {move || judge.get().map(judge_line)}
            {move || awaits.get().then(|| buttons(win, standing, diff))}
            {move || may_revert.get().map(|id| view! { <div class="actions">{with_reason("Undo", "revert", "Revert this merge", id)}</div> })}
            {move || may_recheck.get().map(|id| button("Check it again", Look::Small, "recheck", vec![("win", id.to_string())]))}
        </article>
    }
    .into_any()
}

fn judge_line((id, judging, left): (WinId, Judging, u32)) -> AnyView {
    let text = match judging {
        Judging::No => format!("The judge has {} left today.", show::count(left as usize, "run")),
        Judging::Asked => "It waits for the judge's quota.".into(),
        Judging::Sent => "The judge has it.".into(),
        Judging::Answered => return ().into_any(),
    };
    let ask =
        (judging == Judging::No).then(|| button("Ask the judge", Look::Small, "judge", vec![("win", id.to_string())]));
    view! { <div class="along soft"><span>{text}</span>{ask}</div> }.into_any()
}

fn heading(snapshot: &Snapshot, win: &Win) -> String {
    match (win.state, &win.merged_as) {
        _ if win.awaits_ruling() => "Needs you".into(),
        _ if win.revert.is_some() => "Reverting, once the gates pass without it".into(),
        (WinState::Checking, _) => format!("Checking: {}", snapshot.progress_of(win.id)),
        (WinState::Proved, _) if !snapshot.is_green() => "Approved: merges when green".into(),
        (WinState::Proved, _) if !snapshot.taken_along(win.id).is_empty() => {
            "Approved: waits for the wins under it".into()
        }
        (WinState::Proved, _) => "Merging".into(),
        (_, Some(commit)) => format!("Merged as {}", commit.short()),
        (state, None) => state.word().into(),
    }
}

fn evidence(live: Live, win: Win) -> AnyView {
    let size = win.change().map(|change| format!(" · {}", change.size())).unwrap_or_default();
    let is_gain = matches!(win.state, WinState::Proved | WinState::Merged);
    let result = match &win.proof.comparison {
        Some(comparison) => view! {
            <div class="big">
                {comparison.metric.name.clone()} " " {comparison.metric.show_change(comparison.before, comparison.after)} " "
                <small class:good=is_gain>{show::relative_change(comparison.before, comparison.after)}</small>
            </div>
            {comparison.interval().map(|(low, high)| view! {
                <p class="soft">{format!("95% interval {} to {}", show::signed_percent(low), show::signed_percent(high))}</p>
            })}
            {evidence::runs(comparison)}
        }
        .into_any(),
        None => (is_gain && win.proof.checks.iter().any(|check| check.name == "Measurement")).then(|| view! { <div class="big soft">"Not measured"</div> }).into_any(),
    };
    let (setback, cost) = (win.setback(), win.spent + win.spent_on_reviews);
    let cost = (cost > Usd(0)).then(|| {
        let parts =
            format!("{} of work since the lane's last offer, and {} of review", win.spent, win.spent_on_reviews);
        view! { " · " <span title=parts>{format!("cost {cost}")}</span> }
    });
    let reason = win.reason.map(|reason| view! { <p class="banner" class:warn=win.hold.is_some()>{reason}</p> });
    view! {
        <h3><a href=format!("wins/{}", win.id)>{win.summary}</a></h3>
        <p class="soft">
            {format!("#{} from ", win.id)}
            <a href=format!("lanes/{}", win.lane)>{win.lane.clone()}</a>
            {size} {cost} " · " <time>{move || live.ago(win.offered_at)}</time>
            {win.reviews.last().and_then(|it| it.session).map(|id| view! { " · " <a href=format!("sessions/{id}")>"review"</a> })}
        </p>
        {result}
        {reason}
        {evidence::checks(win.proof.checks)}
        {alert(setback)}
    }
    .into_any()
}

fn buttons(win: Memo<Win>, standing: Memo<Standing>, diff: DiffIs) -> AnyView {
    let id = Memo::new(move |_| win.with(|win| win.id));
    let approve = move |only: bool, class, inner: AnyView| match standing.get().patches {
        Ok(patches) => form(
            "approve",
            vec![("win", id.get().to_string()), ("patches", patches), ("only", only.to_string())],
            class,
            inner,
        ),
        Err(_) if only => ().into_any(),
        Err(changed) => look_again(changed),
    };
    let is_held = move || win.with(|win| win.hold.is_some());
    let merge = move || {
        let label = match standing.with(|standing| standing.is_green) {
            _ if win.with(|win| win.hold == Some(Hold::Rival)) => "Choose this one",
            _ if is_held() => "Allow and merge",
            true => "Merge",
            false => "Merge when green",
        };
        approve(false, "grow", view! { <button class="go" data-key="m">{label}</button> }.into_any())
    };
    let along = move || {
        let Standing { taken_along, base_branch, .. } = standing.get();
        let names: Vec<_> = taken_along.iter().map(|id| format!("#{id}")).collect();
        (!names.is_empty()).then(|| {
            view! {
                <div class="along soft">
                    <span>{format!("Merging it into {base_branch} takes {} along.", show::some(&names))}</span>
                    {(!is_held()).then(|| approve(true, "", view! { <button class="small">"Only this one"</button> }.into_any()))}
                </div>
            }
        })
    };
    view! {
        {along}
        <div class="actions">
            {merge}
            {(diff == DiffIs::Linked).then(|| view! { <a class="button" href=move || format!("wins/{}", id.get())>"Diff"</a> })}
            {move || with_reason("Reject", "reject", "Reject this win", id.get())}
        </div>
    }
    .into_any()
}

/// Stands in place of a button that would approve a patch unseen.
pub fn look_again(changed: WinId) -> AnyView {
    view! { <a class="button grow warn" href=format!("wins/{changed}")>{format!("The patch of #{changed} has changed: look again")}</a> }.into_any()
}

fn with_reason(summary: &'static str, action: &'static str, label: &'static str, win: WinId) -> AnyView {
    let fields = view! {
        <label>"Why? The lane reads this." <textarea name="reason" required rows="2" maxlength="2000" /></label>
        <button>{label}</button>
    };
    let form = form(action, vec![("win", win.to_string())], "reason", fields.into_any());
    view! { <details><summary class="button" data-key="x">{summary}</summary>{form}</details> }.into_any()
}

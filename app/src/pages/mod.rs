//! The live pages: one file for each entry of the navigation.

mod board;
mod cost;
mod dean;
mod devils;
mod drive;
mod ideas;
mod lanes;
mod overview;
mod rulings;
mod session;
mod work;

use leptos::prelude::*;

use crate::live::Live;
use crate::shell::{live_controls, shell};
use crate::{Boot, Page};

pub fn page(Boot { page, scene }: Boot) -> AnyView {
    let (live, place) = (Live::new(scene), page.place());
    let content = match page {
        Page::Overview => overview::page(live),
        Page::Rulings { diffs } => rulings::inbox(live, diffs),
        Page::Win { win, diff } => rulings::one(live, *win, diff),
        Page::Dean => dean::page(live),
        Page::Work => work::page(live),
        Page::Drive { chosen, past, seats } => drive::page(live, chosen.map(|drive| *drive), past, seats),
        Page::Lanes => lanes::all(live),
        Page::Lane(details) => lanes::one(live, *details),
        Page::Commit { head, diff } => lanes::commit(live, head, diff),
        Page::Session { session, transcript, later } => session::page(*session, transcript, later),
        Page::Board { older } => board::page(live, older),
        Page::Devils { chosen, past } => devils::page(live, chosen.map(|round| *round), past),
        Page::Ideas { query, ideas, wins } => ideas::page(live, query, ideas, wins),
        Page::Cost(cost) => cost::page(live, cost),
    };
    shell(live, &place, live_controls(live), content)
}

//! The pages that only the server renders: forms, and what no longer changes.

mod chooser;
mod fields;
mod phone;
mod runs;
mod search;
mod seats;
mod settings;
mod start;
mod tokens;
mod work;

use conclave_protocol::*;
use leptos::prelude::*;

pub use self::phone::Pairing;
pub use self::seats::SeatSheet;
pub use self::start::{StartSheet, TeamSheet};
use crate::live::Live;
use crate::shell::shell;
use crate::{Place, Scene};

/// A plan, and the action that approves it, with that action's fields.
pub type Approvable = (BatchPlan, &'static str, crate::parts::controls::Fields);

pub enum Sheet {
    Chooser {
        repository: String,
        agent: Option<String>,
        error: Option<String>,
    },
    Start(Box<StartSheet>),
    Trial {
        trial: Trial,
        is_measured: bool,
    },
    Team(Box<TeamSheet>),
    /// The seats are the Cardinals, the Dean, Devils, reviewers and spares.
    Settings {
        form: Form,
        seats: [Vec<Seat>; 5],
        budget: Box<Budget>,
        is_saved: bool,
    },
    Seat(Box<SeatSheet>),
    File(Form),
    Batch(Form, Option<Box<Approvable>>),
    Rounds(Form),
    Doctor(Vec<Check>),
    Tokens {
        all: Vec<Token>,
        made: Option<String>,
    },
    Phone(Box<Pairing>),
    Runs(Vec<Run>),
    PastRun {
        past: Box<Snapshot>,
        marks: Vec<Mark>,
    },
    Search {
        session: Box<Session>,
        words: String,
        found: Vec<(u64, Entry)>,
    },
    Problem {
        message: String,
        depth: usize,
    },
}

impl Sheet {
    pub fn place(&self) -> Place {
        let alone = |depth| Place { title: String::new(), tab: None, depth };
        match self {
            Self::Chooser { .. } => alone(0),
            Self::Problem { depth, .. } => alone(*depth),
            Self::Start(_) | Self::Trial { .. } | Self::Team(_) => Place::under("Overview", "Set a goal", 0),
            Self::Settings { .. } | Self::Seat(_) | Self::File(_) | Self::Doctor(_) | Self::Tokens { .. } => {
                Place::tab("Settings")
            }
            Self::Batch(..) | Self::Rounds(_) => Place::tab("Work"),
            Self::Phone(_) => Place::tab("Phone"),
            Self::Runs(_) => Place::tab("Runs"),
            Self::PastRun { past, .. } => Place::under("Runs", format!("Run {}", past.run.id), 1),
            Self::Search { .. } => Place::under("Lanes", "Search", 1),
        }
    }
}

pub fn render_sheet(sheet: Sheet, scene: Scene) -> String {
    Owner::new().with(|| {
        let (live, place) = (Live::new(scene.clone()), sheet.place());
        let content = match sheet {
            Sheet::Chooser { repository, agent, error } => chooser::page(repository, agent, error),
            Sheet::Start(sheet) => start::commands(live, *sheet),
            Sheet::Trial { trial, is_measured } => start::trial(trial, is_measured),
            Sheet::Team(sheet) => start::team(*sheet),
            Sheet::Settings { form, seats, budget, is_saved } => {
                settings::page(&scene.snapshot.run, &form, seats, *budget, is_saved)
            }
            Sheet::Seat(sheet) => seats::page(&scene.snapshot.run, *sheet),
            Sheet::File(form) => settings::file(&scene.snapshot.run, &form),
            Sheet::Doctor(checks) => seats::doctor(checks),
            Sheet::Tokens { all, made } => tokens::page(live, all, made),
            Sheet::Batch(form, plan) => work::batch(&form, plan.map(|plan| *plan)),
            Sheet::Rounds(form) => work::rounds(&form),
            Sheet::Phone(pairing) => phone::page(live, *pairing),
            Sheet::Runs(all) => runs::all(live, all),
            Sheet::PastRun { past, marks } => runs::one(Live::new(Scene { snapshot: *past, ..scene }), marks),
            Sheet::Search { session, words, found } => search::page(live, &session, &words, found),
            Sheet::Problem { message, .. } => view! {
                <section class="card narrow">
                    <h1>"That did not work"</h1>
                    <p class="keep-lines" role="alert">{message}</p>
                    <p><a href="./">"Back to the first page"</a></p>
                </section>
            }
            .into_any(),
        };
        shell(live, &place, ().into_any(), content).to_html()
    })
}

/// The figures and the chart alone, for a report.
pub fn render_progress(scene: Scene, marks: Vec<Mark>) -> String {
    Owner::new().with(|| runs::progress(Live::new(scene), marks).to_html())
}

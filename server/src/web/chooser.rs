//! The first page, served where there is no conclave.toml. It starts the chosen repository's own server, and
//! hands the browser over to it, logged in.

use anyhow::{Result, ensure};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Router};
use conclave_app::Sheet;
use conclave_protocol::{Action, Snapshot};
use serde::Deserialize;

use super::render;
use crate::client::Client;
use crate::daemon::Home;
use crate::project::{Project, expand_home};
use crate::{demo, goal};

pub fn routes() -> Router {
    Router::new()
        .route("/", get(async || first_page(None, None).await))
        .route("/open", post(open))
        .route("/demo", post(start_demo))
}

async fn first_page(repository: Option<String>, error: Option<String>) -> Response {
    let here = Project::containing(&std::env::current_dir().unwrap_or_default()).await.ok();
    let repository = repository.or(here.map(|project| project.root.display().to_string())).unwrap_or_default();
    let status = if error.is_some() { StatusCode::BAD_REQUEST } else { StatusCode::OK };
    let page = Sheet::Chooser { repository, agent: demo::installed_agent().map(String::from), error };
    (status, render::sheet(page, Snapshot::default())).into_response()
}

async fn named(repository: &str) -> Result<Project> {
    ensure!(!repository.trim().is_empty(), "Give the folder of a git repository.");
    Project::containing(&expand_home(repository.trim().trim_matches(['"', '\'']))).await
}

async fn hand_over(project: &Project, action: Option<Action>) -> Result<Response> {
    let client = Client::new(Home::of(project).ensure_running().await?)?;
    if let Some(action) = action {
        client.act(&action).await?;
    }
    Ok(Redirect::to(&client.login_link().await?).into_response())
}

#[derive(Deserialize)]
struct Chosen {
    repository: String,
}

async fn open(Form(Chosen { repository }): Form<Chosen>) -> Response {
    let opened = async {
        let project = named(&repository).await?;
        if !project.config_path().exists() {
            goal::write(&project, &goal::new_document(&project).await?)?;
        }
        hand_over(&project, None).await
    };
    match opened.await {
        Ok(response) => response,
        Err(error) => first_page(Some(repository), Some(format!("{error:#}"))).await,
    }
}

#[derive(Deserialize)]
struct Demo {
    cardinals: demo::Cardinals,
}

async fn start_demo(Form(Demo { cardinals }): Form<Demo>) -> Response {
    let started = async {
        hand_over(
            &demo::create(None, cardinals).await?,
            Some(Action::Start { lanes: Vec::new(), new_providers: false }),
        )
        .await
    };
    match started.await {
        Ok(response) => response,
        Err(error) => first_page(None, Some(format!("{error:#}"))).await,
    }
}

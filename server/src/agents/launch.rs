//! Starts the agent of any seat, in the sandbox.

use anyhow::{Context, Result, ensure};
use conclave_engine::config::{Config, Member};
use conclave_protocol::{Session, Task};

use super::runners::{self, BRIEF_FILE, Gateway, Invocation, Request, Runner};
use super::seats::Pass;
use super::transcripts::Transcript;
use super::watch::{Ended, Watch};
use crate::bench::Builds;
use crate::gateway::Upstream;
use crate::hub::Hub;
use crate::sandbox::{GIVEN, Launch, Network, Place};
use crate::secrets;

/// So that sessions give way to the engine's measurements. Linux schedules each session of processes as a group.
const AT_THE_LOWEST_PRIORITY: &str =
    r#"{ echo 19 >/proc/self/autogroup; ionice -c 3 -p $$; } 2>/dev/null; exec nice -n 19 "$@""#;

fn invocation(
    engine_url: &str,
    config: &Config,
    member: &Member,
    task: Task,
    brief: &str,
    key: &str,
) -> Result<Invocation> {
    let (route, url) = (config.route(member), format!("{engine_url}/gateway"));
    let gateway = route.provider.as_ref().map(|provider| Gateway { url: &url, key, provider });
    let may_write = task == Task::Work || task.may_write() && member.runner != "api";
    let request = Request { member, model: route.model.as_deref(), may_write, brief, gateway };
    let mut invocation = runners::named(&member.runner)?.invocation(&request)?;
    invocation.argv.extend(member.args.iter().cloned());
    Ok(invocation)
}

/// Says what would keep this member's sessions from starting. Otherwise it returns its program.
pub fn require_launchable(hub: &Hub, config: &Config, member: &Member, task: Task) -> Result<String> {
    let program = invocation(&hub.url, config, member, task, "", "")?.argv.swap_remove(0);
    let is_found = config.hosts.contains_key(&member.host) || hub.sandbox.finds(&program);
    ensure!(!program.contains('/') || is_found, "there is no executable file {program}");
    ensure!(
        program == "conclave" || is_found,
        "the program `{program}` is not on the server's PATH. Install it, or run `conclave shutdown` and start again \
         from a shell that has it"
    );
    Upstream::for_member(&hub.project, config, member)?;
    Ok(program)
}

pub struct Agent<'a> {
    pub hub: &'a Hub,
    pub config: &'a Config,
    pub member: &'a Member,
    pub session: &'a Session,
    pub pass: &'a Pass<'a>,
    pub transcript: &'a Transcript<'a>,
    /// Those of its host.
    pub builds: &'a Builds,
}

impl Agent<'_> {
    pub fn runner(&self) -> Result<&'static dyn Runner> {
        runners::named(&self.member.runner)
    }

    /// Runs it to its end. By then nothing that it started is alive.
    pub async fn run(&self, place: &Place, brief: String) -> Result<Ended> {
        let Self { hub, config, member, session, pass, .. } = *self;
        self.transcript.add(conclave_protocol::EntryKind::Brief, &brief);
        let url =
            place.visit.as_ref().map_or(hub.url.clone(), |visit| format!("http://127.0.0.1:{}", visit.machine.port));
        let Invocation { argv, env, files, has_its_brief } =
            invocation(&url, config, member, session.task, &brief, &pass.token)?;

        let mut launch = Launch { read_only: !session.task.may_write(), ..Launch::configured(config, argv) };
        launch.argv.splice(0..0, ["sh", "-c", AT_THE_LOWEST_PRIORITY, "sh"].map(String::from));
        if launch.network == Network::None {
            launch.network = Network::Engine;
        }
        launch.writable.retain(|_| session.task == Task::Work);
        launch.files = files.into_iter().map(|(path, content)| (path.into(), content)).collect();
        launch.files.push((BRIEF_FILE.into(), brief.clone()));
        for (name, value) in &member.env {
            let written = secrets::reveal(&hub.project, value, |it| {
                it.members().find(|it| it.name == member.name)?.env.get(name)
            });
            launch.env.insert(name.clone(), written.with_context(|| format!("its variable {name} cannot be set"))?);
        }
        let own = [
            ("CONCLAVE_ROLE", session.task.role().into()),
            ("CONCLAVE_NAME", session.seat.name.clone()),
            ("CONCLAVE_SESSION", session.number.to_string()),
            ("CONCLAVE_LOCK_DIR", format!("{GIVEN}/cache")),
            ("CONCLAVE_LOCAL", "1".into()),
            ("CONCLAVE_PROMPT_FILE", BRIEF_FILE.into()),
            ("CONCLAVE_URL", url),
            ("CONCLAVE_TOKEN", pass.token.clone()),
        ];
        launch.env.extend(env.into_iter().chain(own).map(|(name, value)| (name.to_owned(), value)));

        let running = hub.sandbox.start(place, launch, if has_its_brief { String::new() } else { brief }).await?;
        Watch::new(self)?.run(running).await
    }
}

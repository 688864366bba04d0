//! Everything that can happen to the state.

use conclave_protocol::*;

use crate::config::Config;
use crate::orders::Advice;
use crate::prices::Usage;
use crate::{Finding, Job, Offered, SessionReport, Settlement, State, Sync, Trouble, TypedLine};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Invalid(String),
    /// The request makes sense, but not in the present state.
    #[error("{0}")]
    Conflict(String),
}

/// What a config is given to the engine for.
#[derive(Clone, Debug, PartialEq)]
pub enum Intent {
    /// Only so that the Dean can be asked, and paid.
    Plan,
    Check,
    /// These lanes, or all where there are none.
    Start(Vec<String>),
}

#[derive(Clone, Debug)]
pub enum Command {
    /// The Pope's conclave.toml.
    Configure {
        config: Box<Config>,
        base: Base,
        intent: Intent,
        new_providers: bool,
        /// The lanes whose branch the Pope has deleted.
        deleted: Vec<String>,
        confinement: Confinement,
    },
    Pause {
        lanes: Vec<String>,
        now: bool,
    },
    End {
        now: bool,
    },
    Approve {
        win: WinId,
        patch: Option<Oid>,
        patches: Option<Vec<Oid>>,
        only: bool,
    },
    Reject {
        win: WinId,
        reason: String,
    },
    Finish {
        top: Option<WinId>,
        patches: Option<Vec<Oid>>,
    },
    Revert {
        win: Box<Win>,
        reason: String,
    },
    KeepGoing,
    SetBudget(Caps),
    Retry(String),
    Devils {
        brief: String,
        only: Vec<String>,
    },
    SendIdea {
        idea: Box<Idea>,
        lane: String,
    },
    Ping(Box<Seat>),
    Post {
        sender: String,
        section: Section,
        text: String,
        is_a_seats: bool,
    },
    EditBoard {
        added: Vec<TypedLine>,
        withdrawn: Vec<Post>,
    },
    Offer {
        session: SessionId,
        summary: String,
        offered: Offered,
    },
    Recheck(Box<Win>),
    Judge {
        /// As it is stored, since a merged one is not in the state.
        win: Option<Box<Win>>,
        grant: Option<u32>,
    },
    FaultMade {
        win: WinId,
        control: usize,
        made: Result<Trees, String>,
    },
    /// How a pull request stands, and what has been said there.
    PullSeen {
        pull: Pull,
        remarks: Vec<crate::Remark>,
    },
    Drive(Box<Drive>),
    ResumeDrive,
    HoldDrive,
    StopDrive,
    AnswerGate(String),
    /// The gate's files have been deleted, which lets it go on with nothing said.
    GateRemoved,
    Spoke {
        session: SessionId,
        said: Box<crate::Said>,
    },
    AskDean(String),
    /// The Dean's answer, or what is wrong with it.
    Counselled {
        counsel: CounselId,
        advice: Result<Box<Advice>, String>,
    },
    RuleOnProposal {
        counsel: CounselId,
        proposal: usize,
        accepts: bool,
        ideas: Vec<Idea>,
    },
    /// As it was before a proposal was accepted that then could not be carried out.
    Reopen(Box<Counsel>),
    Tell {
        from: String,
        lane: String,
        text: String,
        now: bool,
    },
    Ask {
        lane: String,
        text: String,
        options: Vec<String>,
    },
    Answer {
        question: PostId,
        text: String,
    },

    /// The base branch as it is now, and the wins found in its new commits.
    BaseSeen {
        branch: String,
        base: Base,
        landed: Vec<(WinId, Oid)>,
    },
    Notice {
        topic: Topic,
        text: Option<String>,
    },
    Progress {
        job: Job,
        text: String,
    },
    Finished {
        job: Job,
        finding: Box<Finding>,
    },

    Synced {
        session: SessionId,
        sync: Sync,
    },
    CheckedOut {
        session: SessionId,
    },
    Placed {
        session: SessionId,
        host: String,
        queued: Option<String>,
    },
    /// What a session on another machine has committed so far.
    Fetched {
        session: SessionId,
        head: Head,
    },
    /// Reserves a host's price for a while. It is settled as a call is.
    Rent {
        host: String,
        session: Option<SessionId>,
        price: Usd,
    },
    Launched {
        session: SessionId,
        pid: Option<u32>,
    },
    Activity {
        session: SessionId,
        text: String,
    },
    SessionEnded {
        session: SessionId,
        report: SessionReport,
    },

    Reserve {
        session: SessionId,
        model: String,
        worst: Usage,
        basis: Basis,
    },
    Settle {
        call: CallId,
        settlement: Settlement,
    },
    /// What a CLI outside the gateway says that it has used since its last record.
    Record {
        session: SessionId,
        model: String,
        usage: Usage,
    },
    Limited {
        provider: String,
        trouble: Trouble,
    },

    /// The server has started: nothing that the last one launched is alive.
    Restarted,
    ShuttingDown,
    /// By this many seconds.
    ClockJumped(f64),
    Tick,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reply {
    Done,
    Offered(WinId),
    Called(RoundId),
    Asked(CounselId),
    Pinging(SessionId),
    Admitted(CallId),
    /// The call cannot go out yet.
    Wait,
}

pub type Decision = Result<Reply, Refusal>;

impl State {
    pub fn apply(&mut self, command: Command, now: Time) -> Decision {
        self.now = now;
        if let Command::ClockJumped(seconds) = command {
            self.clock_jumped(seconds);
        }
        self.turn_the_day();
        let decision = self.decide(command);
        self.advance();
        decision
    }

    fn decide(&mut self, command: Command) -> Decision {
        match command {
            Command::Configure { config, base, intent, new_providers, deleted, confinement } => {
                self.configure(*config, base, intent, new_providers, &deleted)?;
                self.run.confinement = confinement;
            }
            Command::Judge { win, grant } => self.ask_judge(win, grant)?,
            Command::Tell { from, lane, text, now } => self.tell(&from, &lane, &text, now)?,
            Command::FaultMade { win, control, made } => self.fault_made(win, control, made),
            Command::PullSeen { pull, remarks } => self.pull_seen(pull, remarks),
            Command::Drive(drive) => self.begin_drive(*drive)?,
            Command::ResumeDrive => self.resume_drive()?,
            Command::HoldDrive => self.hold_drive()?,
            Command::StopDrive => self.stop_drive()?,
            Command::AnswerGate(text) => self.answer_gate(&text)?,
            Command::GateRemoved => {
                self.drive.iter_mut().for_each(|drive| drop(drive.gate.take_if(|gate| !gate.files.is_empty())))
            }
            Command::Spoke { session, said } => self.spoke(session, Ok(*said)),
            Command::AskDean(text) => return self.ask_dean(&text).map(Reply::Asked),
            Command::Counselled { counsel, advice } => self.counselled(counsel, advice.map(|advice| *advice)),
            Command::RuleOnProposal { counsel, proposal, accepts, ideas } => {
                self.rule_on_proposal(counsel, proposal, accepts, &ideas)?
            }
            Command::Reopen(counsel) => drop(self.counsels.insert(counsel.id, *counsel)),
            Command::Ask { lane, text, options } => self.ask(&lane, &text, &options)?,
            Command::Answer { question, text } => self.answer(question, &text)?,
            Command::Pause { lanes, now } => self.pause(&lanes, now)?,
            Command::End { now } => self.end(now)?,
            Command::Approve { win, patch, patches, only } => {
                self.approve(win, patch.as_ref(), patches.as_deref(), only)?
            }
            Command::Reject { win, reason } => self.reject(win, &reason)?,
            Command::Finish { top, patches } => self.finish(top, patches.as_deref())?,
            Command::Revert { win, reason } => self.ask_revert(*win, &reason)?,
            Command::KeepGoing => self.keep_going()?,
            Command::SetBudget(caps) => self.set_budget(caps)?,
            Command::Retry(provider) => self.retry_provider(&provider)?,
            Command::Devils { brief, only } => return self.call_devils(&brief, &only).map(Reply::Called),
            Command::SendIdea { idea, lane } => self.send_idea(*idea, &lane, POPE)?,
            Command::Ping(seat) => return self.ping(*seat).map(Reply::Pinging),
            Command::Post { sender, section, text, is_a_seats } => {
                self.post_text(&sender, section, &text, is_a_seats)?
            }
            Command::EditBoard { added, withdrawn } => self.edit_board(added, withdrawn),
            Command::Offer { session, summary, offered } => return self.offer(session, &summary, offered),
            Command::Recheck(win) => return self.recheck(*win),
            Command::BaseSeen { branch, base, landed } => self.see_base(&branch, base, landed),
            Command::Notice { topic, text } => self.notice(topic, text),
            Command::Progress { job, text } => self.progress(&job, text),
            Command::Finished { job, finding } => self.job_finished(job, *finding),
            Command::Synced { session, sync } => self.synced(session, sync)?,
            Command::CheckedOut { session } => self.working_lane(session)?.checked_out_in = Some(session),
            Command::Placed { session, host, queued } => {
                let session = self.session_mut(session)?;
                (session.host, session.queued) = (Some(host), queued);
            }
            Command::Fetched { session, head } => self.working_lane(session)?.head = Some(head),
            Command::Rent { host, session, price } => return Ok(Reply::Admitted(self.rent(host, session, price))),
            Command::Launched { session, pid } => self.session_mut(session)?.pid = pid,
            Command::Activity { session, text } => self.working_lane(session)?.activity = text,
            Command::SessionEnded { session, report } => self.session_ended(session, report)?,
            Command::Reserve { session, model, worst, basis } => return self.reserve(session, model, worst, basis),
            Command::Settle { call, settlement } => self.settle(call, settlement),
            Command::Record { session, model, usage } => self.record(session, model, usage)?,
            Command::Limited { provider, trouble } => self.limit_provider(&provider, trouble),
            Command::Restarted => {
                self.charge_open_calls();
                self.judged(Check::new(crate::JUDGE, CheckResult::NotRun, "the server stopped before it had answered"));
                self.stop_sessions(Stop::Restart, |_| true);
            }
            Command::ShuttingDown => {
                self.shutting_down = true;
                self.stop_sessions(Stop::Restart, |_| true);
            }
            Command::Tick | Command::ClockJumped(_) => {}
        }
        Ok(Reply::Done)
    }

    /// Draws the consequences that follow from the state, whichever command led to it.
    fn advance(&mut self) {
        self.lift_a_needless_block();
        self.advance_reviews();
        self.seat_saboteurs();
        self.advance_pieces();
        self.advance_stages();
        self.gather_pulls();
        self.send_to_judge();
        self.follow_ideas();
        self.forget_old_readings();
        self.warn_of_caps();
        self.update_halt();
        self.apply_lane_caps();
        self.call_devils_if_stuck();
        self.seat_devils();
        self.advance_drive();
        self.lapse_stale_proposals();
        self.seat_dean();
        self.start_due_sessions();
        self.tell_of_rest();
        self.count_working_time();
        self.forget_old_activity();
        self.run.is_locked_out = self.is_locked_out();
    }
}
